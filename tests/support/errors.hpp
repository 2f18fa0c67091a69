#pragma once

#include <graft/core/error.hpp>

#include <doctest/doctest.h>

/// Checks that `expression` throws a graft::error whose message contains `fragment`.
#define CHECK_FAILS(expression, fragment) \
  CHECK_THROWS_WITH_AS(static_cast<void>(expression), doctest::Contains(fragment), graft::error)
