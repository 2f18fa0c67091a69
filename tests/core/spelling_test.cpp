#include <graft/core/spelling.hpp>

#include <doctest/doctest.h>

using namespace graft;

TEST_CASE("the nearest name is suggested, if it is near") {
  const std::vector<std::string> known{"input_ids", "input", "mask", "x"};
  CHECK(did_you_mean("inptu", known) == " (did you mean 'input'?)");
  CHECK(did_you_mean("input_id", known) == " (did you mean 'input_ids'?)");
  CHECK(did_you_mean("INPUT-IDS", known) == " (did you mean 'input_ids'?)");
  CHECK(did_you_mean("masks", known) == " (did you mean 'mask'?)");
  for (const char* far : {"", "y", "labels", "mask"}) CHECK(did_you_mean(far, known).empty());
}
