#include <graft/runtime/detail/decoder/decoder_runner.hpp>

namespace graft::detail {
template std::unique_ptr<decoder_runner> make_decoder_runner<>(std::shared_ptr<linked_program>,
                                                               decoder_options);
}  // namespace graft::detail
