#pragma once

#include <graft/core/dim.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft::detail {

/// Polynomial arithmetic on dims.
class dim_algebra {
  using term_list = std::vector<dim_term>;

 public:
  static dim combine(dim_operation operation, const dim& a, const dim& b) {
    if (operation == dim_operation::broadcast) return broadcast_of(a, b);
    if (a.is_unknown() || b.is_unknown()) return {};
    if (a.is_number() && b.is_number()) return of_numbers(operation, a.number(), b.number());
    switch (operation) {
      case dim_operation::add: return sum(terms_of(a), terms_of(b));
      case dim_operation::subtract: return a + b * -1;  // The negation may overflow, to an unknown.
      case dim_operation::multiply: return product(terms_of(a), terms_of(b));
      case dim_operation::floor_divide: return quotient(a, b);
      case dim_operation::first_nonzero:
        if (a.is_number()) return a.number() != 0 ? a : b;
        return same(a, b) || same(b, 0) ? a : opaque(operation, "first_nonzero", {a, b});
      default: return extreme(operation, a, b);
    }
  }

  static dim of_factor(dim_factor factor) {
    return normalized(term_list{{1, {std::make_shared<const dim_factor>(std::move(factor))}}});
  }

 private:
  /// A formula this long tells nothing more than an unknown, and a deep graph would double it forever.
  static constexpr std::size_t longest_key = 400;

  static term_list terms_of(const dim& d) {
    return d.is_number() ? term_list{{d.number(), {}}} : d.formula()->terms;
  }
  static std::string key_of(const dim& d) { return d.is_number() ? text(d.number()) : d.formula()->key; }

  static dim of_numbers(dim_operation operation, std::int64_t a, std::int64_t b) {
    std::int64_t result = 0;
    switch (operation) {
      case dim_operation::add: return __builtin_add_overflow(a, b, &result) ? dim{} : result;
      case dim_operation::subtract: return __builtin_sub_overflow(a, b, &result) ? dim{} : result;
      case dim_operation::multiply: return __builtin_mul_overflow(a, b, &result) ? dim{} : result;
      case dim_operation::smaller: return std::min(a, b);
      case dim_operation::larger: return std::max(a, b);
      case dim_operation::first_nonzero: return a != 0 ? a : b;
      default:
        require(b != 0, "division by zero");
        if (b == -1) return dim{0} - a;
        return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    }
  }

  static dim normalized(term_list terms) {
    std::vector<std::pair<std::string, std::size_t>> order;
    for (std::size_t i = 0; i < terms.size(); ++i) {
      std::sort(terms[i].factors.begin(), terms[i].factors.end(),
                [](auto& a, auto& b) { return a->key < b->key; });
      std::string key = terms[i].factors.empty() ? "~" : "";  // The constant term goes last.
      for (const auto& factor : terms[i].factors) key += '*' + factor->key;
      order.emplace_back(std::move(key), i);
    }
    std::sort(order.begin(), order.end());

    dim_formula formula;
    for (std::size_t i = 0; i < order.size(); ++i) {
      auto& term = terms[order[i].second];
      for (; i + 1 < order.size() && order[i + 1].first == order[i].first; ++i) {
        if (__builtin_add_overflow(term.coefficient, terms[order[i + 1].second].coefficient,
                                   &term.coefficient))
          return {};
      }
      if (term.coefficient == 0) continue;
      formula.key += text('+', term.coefficient, order[i].first);
      formula.text += text(formula.terms.empty() || term.coefficient < 0 ? "" : "+", spelling(term));
      formula.terms.push_back(std::move(term));
    }
    if (formula.terms.empty()) return 0;
    if (formula.terms[0].factors.empty()) return formula.terms[0].coefficient;
    const dim_factor* lone = formula.lone_factor();
    if (formula.key.size() > longest_key && (lone == nullptr || lone->operation)) return {};
    return dim{std::make_shared<const dim_formula>(std::move(formula))};
  }

  static std::string spelling(const dim_term& term) {
    std::string out = term.coefficient == 1 && !term.factors.empty() ? "" : text(term.coefficient);
    for (const auto& factor : term.factors) out += text(out.empty() ? "" : "*", factor->text);
    return out;
  }

  static dim sum(term_list a, const term_list& b) {
    a.insert(a.end(), b.begin(), b.end());
    return normalized(std::move(a));
  }

  static dim product(const term_list& a, const term_list& b) {
    term_list terms;
    for (const auto& left : a) {
      for (const auto& right : b) {
        auto& term = terms.emplace_back(left);
        if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient)) return {};
        term.factors.insert(term.factors.end(), right.factors.begin(), right.factors.end());
      }
    }
    return normalized(std::move(terms));
  }

  static std::optional<dim> divided_by_term(term_list terms, const dim_term& divisor) {
    for (auto& term : terms) {
      if (divisor.coefficient <= 0 || term.coefficient % divisor.coefficient != 0) return std::nullopt;
      term.coefficient /= divisor.coefficient;
      for (const auto& factor : divisor.factors) {
        const auto found = std::find_if(term.factors.begin(), term.factors.end(),
                                        [&](auto& f) { return f->key == factor->key; });
        if (found == term.factors.end()) return std::nullopt;
        term.factors.erase(found);
      }
    }
    return normalized(std::move(terms));
  }

  /// Exact where multiplying a guess by the divisor gives `a` back: each guess divides some of the terms
  /// of `a` by the divisor's first term.
  static dim quotient(const dim& a, const dim& b) {
    require(!same(b, 0), "division by zero");
    const term_list divisor = terms_of(b);
    dim all = 0;
    for (const auto& term : terms_of(a)) {
      const std::optional<dim> guess = divided_by_term({term}, divisor[0]);
      if (!guess) continue;
      all = all + *guess;
      if (same(*guess * b, a)) return *guess;
    }
    return same(all * b, a) ? all : opaque(dim_operation::floor_divide, "div", {a, b});
  }

  static dim extreme(dim_operation operation, const dim& a, const dim& b) {
    const bool wants_smaller = operation == dim_operation::smaller;
    if ((b - a).is_non_negative()) return wants_smaller ? a : b;
    if ((a - b).is_non_negative()) return wants_smaller ? b : a;
    return opaque(operation, wants_smaller ? "min" : "max",
                  key_of(a) < key_of(b) ? std::vector{a, b} : std::vector{b, a});
  }

  static std::vector<dim> operands_of(dim_operation operation, const dim& d) {
    const dim_factor* factor = d.formula() != nullptr ? d.formula()->lone_factor() : nullptr;
    return factor != nullptr && factor->operation == operation ? factor->operands : std::vector{d};
  }

  /// min(n, limit) broadcasts with n only where the two are equal, provided that the limit is not 1.
  static bool is_capped(const dim& capped, const dim& size) {
    const std::vector<dim> both = operands_of(dim_operation::smaller, capped);
    const auto caps = [&](const dim& n, const dim& limit) {
      return same(n, size) && limit.is_number() && limit.number() > 1;
    };
    return both.size() == 2 && (caps(both[0], both[1]) || caps(both[1], both[0]));
  }

  /// first_nonzero(n, m) differs from n only where n is 0, and broadcasting with n then gives 0.
  static bool stands_in_for_some(const dim& d, const std::vector<dim>& sizes) {
    const std::vector<dim> both = operands_of(dim_operation::first_nonzero, d);
    if (both.size() != 2) return false;
    return std::ranges::all_of(operands_of(dim_operation::broadcast, both[0]), [&](const dim& part) {
      return std::ranges::any_of(sizes, [&](const dim& size) { return same(part, size); });
    });
  }

  static dim broadcast_of(const dim& a, const dim& b) {
    if (same(a, b) || same(b, 1)) return a;
    if (same(a, 1)) return b;
    require(!differ(a, b), "extents ", a, " and ", b, " do not broadcast");
    if (a.is_number() || b.is_number()) return a.is_number() ? a : b;
    if (a.is_unknown() || b.is_unknown()) return {};

    // Broadcasting is associative, commutative and idempotent, so it is a set of its operands.
    std::vector<dim> all = operands_of(dim_operation::broadcast, a);
    for (dim& d : operands_of(dim_operation::broadcast, b)) all.push_back(std::move(d));
    std::sort(all.begin(), all.end(), [](auto& x, auto& y) { return x.formula()->key < y.formula()->key; });
    std::vector<dim> needed;
    for (const dim& d : all) {
      const bool implied =
          stands_in_for_some(d, all) ||
          std::any_of(all.begin(), all.end(), [&](auto& other) { return is_capped(d, other); });
      if (!implied && (needed.empty() || !same(needed.back(), d))) needed.push_back(d);
    }
    return needed.size() == 1 ? needed[0] : opaque(dim_operation::broadcast, "broadcast", std::move(needed));
  }

  static dim opaque(dim_operation operation, const char* name, std::vector<dim> operands) {
    dim_factor factor{name, name, operation, std::move(operands)};
    char separator = '(';
    for (const dim& operand : factor.operands) {
      factor.key += separator + key_of(operand);
      factor.text += separator + to_string(operand);
      separator = ',';
    }
    factor.key += ')';
    factor.text += ')';
    return of_factor(std::move(factor));
  }
};

template <class>
dim combine_dims(dim_operation operation, const dim& a, const dim& b) {
  return dim_algebra::combine(operation, a, b);
}

template <class>
dim dim_of_factor(dim_factor factor) {
  return dim_algebra::of_factor(std::move(factor));
}

}  // namespace graft::detail
