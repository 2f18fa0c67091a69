#include <graft/core/os.hpp>
#include <graft/simd/gemm.hpp>
#include <graft/simd/isa.hpp>

namespace graft::simd::detail {

std::size_t active_level() {
  static const std::size_t level =
      requested_level(os::environment_variable("GRAFT_ISA").value_or(""), processor_level());
  return level;
}

template void multiply<>(const product&, thread_pool&);

}  // namespace graft::simd::detail
