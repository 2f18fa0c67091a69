#include "call.hpp"

#include <graft/core/os/processors.hpp>
#include <graft/core/printable.hpp>
#include <graft/core/spelling.hpp>

#include <algorithm>
#include <atomic>

namespace graft::python {
namespace {

std::atomic<std::size_t> forks = 0;

/// Under the GIL.
std::shared_ptr<shared_pool> pool_of(std::size_t size) {
  constexpr std::size_t most = 1024;
  if (size > most) throw jobs::usage_error{text("threads is at most ", most)};
  static std::map<std::size_t, std::weak_ptr<shared_pool>> by_size;
  std::shared_ptr<shared_pool> found = by_size[size].lock();
  if (found != nullptr && found->is_usable()) return found;
  // After a fork there are no workers to join.
  found = {new shared_pool{size}, [](const shared_pool* pool) {
             if (pool->is_usable()) delete pool;
           }};
  by_size[size] = found;
  return found;
}

std::string keyword_of(const jobs::option& option) {
  std::string name = option.name.substr(2);
  std::ranges::replace(name, '-', '_');
  return name;
}

void set_values(const jobs::option& option, const std::vector<std::string>& values) {
  using enum jobs::option::form;
  if (option.kind == flag) throw jobs::usage_error{text(option.name, " takes True or False")};
  if (option.kind == repeated || option.kind == several)
    return static_cast<void>(std::ranges::for_each(values, option.take));
  std::string list;
  for (const std::string& value : values) list += (list.empty() ? "" : ",") + value;
  option.take(list);
}

}  // namespace

shared_pool::shared_pool(std::size_t size) : threads{size}, generation{forks} {}

bool shared_pool::is_usable() const { return generation == forks || threads.size() == 1; }

call::call(std::size_t threads, bool draws_bar, std::optional<nb::callable> watcher)
    : pool_{pool_of(threads != 0 ? threads : os::available_processors())},
      style_{draws_bar ? jobs::progress_bar::style::redrawn : jobs::progress_bar::style::hidden},
      watcher_{std::move(watcher)} {}

std::vector<std::pair<bool, std::string>> call::messages() const {
  const std::lock_guard lock{log_->mutex};
  return std::exchange(log_->entries, {});
}

void call::write_to_stderr(const std::string& line) {
  const nb::gil_scoped_acquire held;
  PySys_FormatStderr("%s", line.c_str());
}

jobs::context call::context() const {
  const auto keep = [log = log_](const diagnostic& d) {
    const std::lock_guard lock{log->mutex};
    log->entries.emplace_back(d.level == severity::warning,
                              printable(d.stage.empty() ? d.message : text(d.stage, ": ", d.message)));
  };
  const auto show = [](std::string_view label, std::string_view line) {
    write_to_stderr(text(label, ": ", printable(line), '\n'));
  };
  return {pool_->threads, keep, show};
}

void set_options(const keywords& given, const jobs::option_list& options) {
  std::map<std::string, const jobs::option*> by_keyword;
  std::vector<std::string> offered;
  for (const jobs::option& option : options.all()) {
    const std::string& keyword = by_keyword.emplace(keyword_of(option), &option).first->first;
    offered.push_back(keyword.substr(keyword.starts_with("no_") ? 3 : 0));
  }
  for (const auto& [keyword, value] : given) {
    const bool is_negated = !by_keyword.contains(keyword);
    const auto found = by_keyword.find(is_negated ? "no_" + keyword : keyword);
    if (found == by_keyword.end())
      throw jobs::usage_error{text("there is no option '", keyword, '\'', did_you_mean(keyword, offered))};
    const jobs::option& option = *found->second;
    if (const auto* values = std::get_if<std::vector<std::string>>(&value)) {
      set_values(option, *values);
    } else if (option.kind != jobs::option::form::flag) {
      throw jobs::usage_error{text(option.name, " takes ", option.value_name, ", not True or False")};
    } else if (std::get<bool>(value) != is_negated) {
      option.take({});
    }
  }
}

void bind_call(nb::module_& module) {
  nb::class_<call>(module, "Call")
      .def(nb::init<std::size_t, bool, std::optional<nb::callable>>(), nb::arg("threads"),
           nb::arg("draws_bar"), nb::arg("watcher").none())
      .def("messages", &call::messages);
  module.def("forked", [] { ++forks; });
}

}  // namespace graft::python
