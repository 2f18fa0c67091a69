#pragma once

#include <graft/passes/context.hpp>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <utility>

namespace graft {

/// Passes in order, as a type: `pipeline{passes::channels_last{}, my_pass{}}(model, context)`.
template <pass... Passes>
class pipeline {
 public:
  constexpr explicit pipeline(Passes... steps) : steps_{std::move(steps)...} {}

  void operator()(model& m, pass_context& context) const {
    context.run_all(m, [&] {
      boost::hana::unpack(steps_, [&](const Passes&... steps) { (context.run(steps, m), ...); });
    });
  }

 private:
  boost::hana::basic_tuple<Passes...> steps_;
};

}  // namespace graft
