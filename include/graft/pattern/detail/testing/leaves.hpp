#pragma once

#include <graft/pattern/detail/testing/elements.hpp>
#include <graft/pattern/detail/testing/proposals.hpp>
#include <graft/pattern/detail/testing/sketch.hpp>
#include <graft/pattern/rule_info.hpp>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft::pattern::detail::testing {

/// Makes up the inputs and constants of one trial.
class leaf_maker {
 public:
  leaf_maker(choices& source, dice& roll, const rule_info& rule)
      : source_{&source},
        climate_{static_cast<climate>(roll.unrecorded(climate_count))},
        sizes_{roll.one_in(3) ? roll.among<sizes>({sizes::shared_symbols, sizes::shared_symbols,
                                                   sizes::own_symbols, sizes::own_symbols, sizes::unranked})
                              : sizes::fixed},
        rule_{&rule} {}

  /// A value for a capture. `pinned` is the `shaped` term that an example gives it, or null.
  [[nodiscard]] sketch::value free(std::string name, bool has_to_be_constant, const outline* pinned,
                                   const wish& wanted, std::uint64_t place) const {
    dice roll = source_->at(place);
    const bool typed = pinned != nullptr && !pinned->types.empty();
    const element_type type = typed ? pinned->types.front() : draw_type(roll, wanted.types);
    const bool unusual = pinned == nullptr && roll.one_in(8);
    const bool is_constant = has_to_be_constant || wanted.contents.has_value() != unusual;

    dice measure = source_->at(mix_seeds(place, 1));
    extents shape = pinned != nullptr ? extents{pinned->list.begin(), pinned->list.end()}
                    : wanted.shape    ? *wanted.shape
                                      : draw_shape(measure);
    for (std::int64_t& extent : shape) extent = extent < 0 ? measure.between(1, 4) : extent;

    sketch::value made{std::move(name), is_constant ? sketch::origin::constant : sketch::origin::input, {}};
    if (wanted.contents && shape == wanted.shape) {
      made.contents = tensor::of(shape, *wanted.contents).converted(type);
    } else {
      dice fill = source_->at(mix_seeds(place, 2));
      const palette numbers{type,
                            {.finite = is_constant || rule_->finite_inputs,
                             .non_negative = wanted.non_negative,
                             .moderate = rule_->approximate}};
      made.contents = numbers.draw(fill, shape, climate_);
    }
    if (!is_constant) made.declared = declared_shape(roll, made, pinned);
    return made;
  }

  /// A constant that matches a `lit`, `about` or `list`.
  [[nodiscard]] sketch::value literal(const outline& form, const wish& wanted, std::uint64_t place) const {
    dice roll = source_->at(place);
    if (form.kind == term_kind::list) {
      const element_type type =
          wanted.types.contains(element_type::int64) ? element_type::int64 : draw_type(roll, wanted.types);
      return {{},
              sketch::origin::constant,
              tensor::list(ints{form.list.begin(), form.list.end()}).converted(type)};
    }
    const bool is_whole = is_finite(form.number) && form.number == std::trunc(form.number);
    const element_type type = draw_type(roll, is_whole ? wanted.types : wanted.types & types::floats);
    const extents shape = wanted.shape && (wanted.contents || roll.one_in(4)) ? *wanted.shape : extents{};
    return {{},
            sketch::origin::constant,
            tensor::of(shape, std::vector<double>(element_count(shape), form.number)).converted(type)};
  }

 private:
  /// How much the inputs declare of their shapes.
  enum class sizes : std::uint8_t { fixed, shared_symbols, own_symbols, unranked };

  std::optional<symbolic_shape> declared_shape(dice& roll, const sketch::value& input,
                                               const outline* pinned) const {
    if (pinned == nullptr && sizes_ == sizes::unranked && roll.one_in(2)) return std::nullopt;
    const extents& actual = input.contents.shape();
    symbolic_shape declared = to_symbolic(actual);
    for (std::size_t i = 0; i < declared.size(); ++i) {
      const bool is_open = pinned != nullptr ? pinned->list[i] < 0 : sizes_ != sizes::fixed && roll.one_in(2);
      if (is_open)
        declared[i] =
            dim::symbol(sizes_ == sizes::shared_symbols ? text('n', actual[i]) : text(input.name, '_', i));
    }
    return declared;
  }

  choices* source_;
  climate climate_;
  sizes sizes_;
  const rule_info* rule_;
};

/// The attribute that a `lit`, `about`, `list` or `word` stands for.
inline attribute_value literal_attribute(const outline& form, const attribute_spec& spec) {
  if (form.kind == term_kind::none) return {};
  if (form.kind == term_kind::list) return ints{form.list.begin(), form.list.end()};
  if (form.kind == term_kind::word) return std::string{form.name};
  if (spec.kind == attribute_kind::real) return static_cast<float>(form.number);
  return static_cast<std::int64_t>(form.number);
}

}  // namespace graft::pattern::detail::testing
