#include <graft/report/detail/gather.hpp>

namespace graft::page {
template draft of_comparing<>(const subject&, const subject&, const comparison&, const verdict&,
                              const compare_options&);
template draft of_quantizing<>(const subject&, const subject&, std::size_t, const quantize_report&,
                               const model&, const compare_options&);
template draft of_compressing<>(const subject&, const subject&, const compress_report&,
                                const compare_options&);
template std::string to_html<>(const draft&, const options&);
}  // namespace graft::page
