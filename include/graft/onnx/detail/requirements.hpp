#pragma once

#include <graft/ir/model.hpp>
#include <graft/onnx/detail/embedding.hpp>
#include <graft/onnx/detail/functions.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace graft::onnx::detail {

/// The IR version that came out with an opset.
inline std::int64_t ir_version_of_opset(int opset) {
  constexpr std::array first_opsets{9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28};  // Of IR versions 4 to 14.
  std::int64_t version = 3;
  for (const int first : first_opsets) version += opset >= first ? 1 : 0;
  return version;
}

inline std::int64_t ir_version_of_type(element_type type) {
  if (type >= element_type::float6e2m3) return 14;
  if (type >= element_type::uint2) return 13;
  if (type >= element_type::float8e8m0) return 12;
  if (type >= element_type::float4e2m1) return 11;
  if (type >= element_type::uint4) return 10;
  if (type >= element_type::float8e4m3fn) return 9;
  return type == element_type::bfloat16 ? 4 : 3;
}

/// What the rest of a file has to provide for the graph in it: an IR version, imports and functions.
class requirements {
 public:
  explicit requirements(const model_header& header)
      : header_{&header},
        ir_version_{ir_version_of_opset(header.opset)},
        imports_{header.other_opsets},
        called_(header.functions.size()) {
    if (header.opset > newest_opset) need_ir_version(header.ir_version);
    for (const field& f : fields{header.annex}) {
      if (f.number == model_proto::training_info) need_ir_version(7);
      if (f.number == model_proto::configuration) need_ir_version(11);
    }
    for (const local_function& function : header.functions)
      functions_.emplace(function_key(function.domain, function.name, function.overload), functions_.size());
  }

  [[nodiscard]] std::int64_t ir_version() const { return ir_version_; }
  [[nodiscard]] const std::vector<opset_import>& imports() const { return imports_; }
  [[nodiscard]] bool is_called(std::size_t function) const { return called_[function]; }

  void need_ir_version(std::int64_t version) { ir_version_ = version > ir_version_ ? version : ir_version_; }

  void need_type(element_type type) {
    need_ir_version(type > element_type::float6e3m2 ? header_->ir_version : ir_version_of_type(type));
  }

  void need_operator(const ir::node& n) {
    const op_descriptor& op = n.op();
    if (op.is(trait::sealed)) {
      need_ir_version(8);
    } else if (op.is(trait::function_call) && !op.is(trait::spelled_out)) {
      require(need_function(function_key(op.domain, op.name, bytes_field(n.annex, node_proto::overload))),
              "the model lacks the function that this node calls");
    }
    if (op.domain.empty()) return;
    const int version = op.is(trait::foreign) ? 1 : op.since;
    for (std::size_t i = 0; i < imports_.size(); ++i) {
      if (imports_[i].domain != op.domain) continue;
      if (imports_[i].version >= version) return;
      require(i >= header_->other_opsets.size(), op.name, " needs opset ", version, " of ", op.domain);
      imports_[i].version = version;
      return;
    }
    imports_.push_back({std::string{op.domain}, version});
  }

 private:
  /// Returns whether the model has such a function.
  bool need_function(const std::string& key) {
    const auto found = functions_.find(key);
    if (found == functions_.end()) return false;
    for (pending_.push_back(found->second); !pending_.empty();) {
      const std::size_t index = pending_.back();
      pending_.pop_back();
      if (called_[index]) continue;
      called_[index] = true;
      scan(header_->functions[index]);
    }
    return true;
  }

  /// Looks at the function as it is written, because rewrites may have changed its instances.
  void scan(const local_function& function) {
    const std::string_view proto = as_chars(function.proto.bytes);
    need_ir_version(function.overload.empty() ? 8 : 10);
    if (!bytes_field(proto, function_proto::default_attribute).empty()) need_ir_version(9);
    for_each_nested(message_kind::function, proto, 0,
                    [&](message_kind kind, std::string_view node, std::size_t /*depth*/) {
                      if (kind != message_kind::node) return;
                      if (const auto found = functions_.find(callee_key(node)); found != functions_.end())
                        pending_.push_back(found->second);
                    });
  }

  const model_header* header_;
  std::int64_t ir_version_;
  std::vector<opset_import> imports_;
  std::unordered_map<std::string, std::size_t> functions_;
  std::vector<bool> called_;
  std::vector<std::size_t> pending_;
};

}  // namespace graft::onnx::detail
