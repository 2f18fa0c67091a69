#pragma once

#include <graft/core/os/output_file.hpp>
#include <graft/core/tensor.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/wire_writer.hpp>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::onnx::detail {

/// The layout of a file of external data. Each tensor starts on a page, so that readers can map it.
class external_data {
 public:
  /// Smaller tensors stay in the model, where shape inference can see them.
  static constexpr std::size_t page_size = 4096;

  explicit external_data(std::string file_name) : file_name_{std::move(file_name)} {}

  [[nodiscard]] bool empty() const { return parts_.empty(); }

  /// Finds a place for `payload`, and points the TensorProto to it.
  void add(const shared_bytes& payload, message& proto) {
    const auto add_entry = [&](std::string_view key, std::string_view value) {
      proto.add_message(tensor_proto::external_data,
                        message{}.add_bytes(entry_proto::key, key).add_bytes(entry_proto::value, value));
    };
    size_ += padding_after(size_);
    add_entry("location", file_name_);
    add_entry("offset", text(size_));
    add_entry("length", text(payload.bytes.size()));
    proto.add_integer(tensor_proto::data_location, 1);
    size_ += payload.bytes.size();
    parts_.push_back(payload);
  }

  void write_to(os::output_file& file) const {
    file.expect(size_);
    for (const shared_bytes& part : parts_) {
      file.write(std::string(padding_after(file.size()), '\0'));
      file.write(part.bytes);
    }
  }

 private:
  static std::size_t padding_after(std::size_t size) { return (page_size - size % page_size) % page_size; }

  std::string file_name_;
  std::vector<shared_bytes> parts_;
  std::size_t size_ = 0;
};

/// A TensorProto. Its elements go to `external` if that is not null and they are worth it.
inline message write_tensor_proto(const tensor& t, std::string_view name, external_data* external) {
  require(static_cast<bool>(t), "a tensor has no value");
  message proto;
  for (const std::int64_t extent : t.shape()) proto.add_integer(tensor_proto::dims, extent);
  proto.add_integer(tensor_proto::data_type, static_cast<int>(t.type()));
  if (!name.empty()) proto.add_bytes(tensor_proto::name, name);
  if (t.type() == element_type::string) {
    proto.append(as_chars(t.bytes()));
  } else if (external != nullptr && bit_width(t.type()) != 0 &&
             t.bytes().size() >= external_data::page_size) {
    external->add(t.storage(), proto);
  } else {
    proto.add_shared(tensor_proto::raw_data, t.storage());
  }
  return proto;
}

}  // namespace graft::onnx::detail
