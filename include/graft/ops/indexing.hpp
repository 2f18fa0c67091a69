#pragma once

#include <graft/ops/detail/index_offsets.hpp>
#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/signature.hpp>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace graft::ops {
namespace detail {
constexpr auto gathering(std::string_view name, type_variable index_types = {"Tind", types::indices}) {
  return standard(name)
      .inputs(port("data", "T"), port("indices", "Tind"))
      .outputs(port("output", "T"))
      .types(any_unpacked(), index_types)
      .traits(trait::moves_data);
}
}  // namespace detail

struct gather {
  static constexpr auto signature = detail::gathering("Gather").attributes(axis_attribute(0));

  static void infer(inference<gather> op) {
    symbolic_shape shape = op.shape(0);
    const std::size_t axis = normalize_axis(op[attr<"axis">], shape.size());
    shape.insert(shape.erase(shape.begin() + to_int(axis)), op.shape(1).begin(), op.shape(1).end());
    op.output().shape = std::move(shape);
    if (detail::is_followed(op.output())) follow(op, axis);
  }

  static void compute(call<gather> op) {
    const tensor& data = op.input(0);
    const std::size_t axis = normalize_axis(op[attr<"axis">], data.rank());
    ints positions = op.input(1).to_vector<std::int64_t>();
    for (std::int64_t& position : positions) position = detail::checked_index(position, data.shape()[axis]);
    detail::take_slices(data, split_at(data.shape(), axis), positions, op.write_as(0, data.type()));
  }

 private:
  static void follow(const node_inference& op, std::size_t axis) {
    const std::optional<extents> shape = op.input(0).fixed_shape();
    const std::optional<std::vector<dim>> data = op.input(0).followed();
    const std::optional<std::vector<dim>> indices = op.input(1).followed();
    if (!shape || !data || data->empty() || !indices) return;
    const axis_split around = split_at(*shape, axis);
    std::vector<dim>& result = op.output().contents.emplace();
    for (std::size_t outer = 0; outer < around.outer; ++outer) {
      for (const dim& index : *indices) {
        const std::int64_t position =
            index.is_number() ? detail::checked_index(index.number(), (*shape)[axis]) : 0;
        const std::size_t first = (outer * around.extent + to_size(position)) * around.inner;
        for (std::size_t i = 0; i < around.inner; ++i)
          result.push_back(index.is_number() ? (*data)[first + i] : dim{});
      }
    }
  }
};

struct gather_elements {
  static constexpr auto signature =
      detail::gathering("GatherElements").since(11).attributes(axis_attribute(0));

  static void infer(inference<gather_elements> op) {
    detail::check_element_indices(op, op[attr<"axis">]);
    op.output().shape = op.shape(1);
  }

  static void compute(call<gather_elements> op) {
    const tensor& data = op.input(0);
    detail::take_slices(data, {1, data.size(), 1}, detail::element_offsets(op, op[attr<"axis">]),
                        op.write_as(0, data.type()));
  }
};

struct gather_nd {
  static constexpr auto signature = detail::gathering("GatherND", detail::coordinate_types)
                                        .since(11)
                                        .attributes(attribute<std::int64_t>("batch_dims", 0).since(12));

  static void infer(inference<gather_nd> op) {
    op.output().shape = detail::indexed_slices_shape(op, op[attr<"batch_dims">]);
  }

  static void compute(call<gather_nd> op) {
    const tensor& data = op.input(0);
    const std::span<std::byte> out = op.write_as(0, data.type());
    const detail::index_buffer numbers = detail::slice_numbers(op, to_size(op[attr<"batch_dims">]));
    const std::size_t slice_size = element_count(op.output_shape()) / numbers.size();
    detail::take_slices(data, {1, data.size() / slice_size, slice_size}, numbers, out);
  }
};

using indexing_family = family<gather, gather_elements, gather_nd>;

}  // namespace graft::ops
