#pragma once

#include <graft/extensions.hpp>
#include <graft/ir/model.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/measure/verdict.hpp>
#include <graft/runtime/program.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace graft {
struct quantize_report;
struct compress_report;
}  // namespace graft

/// An HTML page on what a step cost: the verdict, size, speed, accuracy, and each layer's error.
///
///     const std::string html = page::to_html(page::of_comparing({"a.onnx", a}, {"b.onnx", b}, moved, check,
///     how));
namespace graft::page {
namespace detail {
struct material;
}  // namespace detail

/// What a page can be about.
using model_or_program = std::variant<model, program>;

/// One side of a page. The size of a model is that of the files that it was loaded from.
struct subject {
  std::string path;  ///< The page shows only its last part.
  model_or_program contents;
};

/// A page for which nothing has been run yet. It shares the weights of its subjects.
struct draft {
  std::shared_ptr<const detail::material> material;
};

/// For two models that were compared with the options `how`.
template <class = void>
draft of_comparing(const subject& first, const subject& second, const comparison& moved, const verdict& check,
                   const compare_options& how);

/// `after` must be a model. `unrounded` is the float model that was rounded: the original, or in the static
/// mode the one that <graft/report/float_models.hpp> keeps, whose channels may have been rescaled.
template <class = void>
draft of_quantizing(const subject& before, const subject& after, std::size_t bytes_written,
                    const quantize_report& report, const model& unrounded, const compare_options& how);

/// `before` is the model, and `after` the program.
template <class = void>
draft of_compressing(const subject& before, const subject& after, const compress_report& report,
                     const compare_options& how);

/// For `to_html`.
struct options {
  extensions own = {};          ///< What the subjects need besides Graft's own in order to run.
  std::string transcript = {};  ///< Shown at the foot, folded.
  /// Wherever the page mentions one of these paths, or a subject's, only the last part stays.
  std::vector<std::string> private_paths = {};
  /// What the page says in place of figures if the step was done without its check.
  std::string why_no_check = "the check was switched off, so the model was not run";
  std::string maker = "Graft";  ///< Follows "Made by".
};

/// Times both subjects and compares their layers, and returns a document that needs no other file. A part
/// that cannot be measured is no error: the page says why it is missing.
template <class = void>
std::string to_html(const draft& page, const options& chosen = {});

}  // namespace graft::page

#ifndef GRAFT_COMPILED
#include <graft/report/detail/gather.hpp>
#endif
