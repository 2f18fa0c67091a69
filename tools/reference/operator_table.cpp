// Prints the reference's page of operators, from their types.
#include <graft/ops/standard.hpp>
#include <graft/ops/standard_table.hpp>

#include <cxxabi.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace {

using namespace graft;

constexpr std::string_view introduction = R"(# Operators

Graft infers the shapes of these operators, runs them, and rewrites around them. It carries any other operator
along untouched, and refuses by name to run it.

Each is shown in its one canonical form, that of the newest opset; older forms are converted as a model is read
and written. `?` marks what is optional, and `...` what repeats. *floats* are float16, bfloat16, float32 and
float64; *integers* are signed and unsigned, of 8 to 64 bits.

*In C++* is the header in `graft/ops/`, and the type in `graft::ops`. A rule says `op<ops::cos>(x)`, or where the name has
brackets just `relu(x)`. Add, Sub, Mul, Div and Neg are also `+`, `-`, `*`, `/` and `-`.

)";

void append_item(std::string& list, const std::string& item, std::string_view separator = ", ") {
  list += text(list.empty() ? "" : separator, item);
}

std::string names_of(type_set set) {
  if (set == types::all) return "any";
  std::string names;
  for (const auto& [group, name] :
       {std::pair{types::floats, "floats"}, std::pair{types::integers, "integers"}}) {
    if ((set & group) != group) continue;
    append_item(names, name);
    set = set - group;
  }
  if (!set.empty()) append_item(names, to_string(set));
  return names;
}

std::string cell(std::span<const port> ports) {
  std::string list;
  for (const port& p : ports) {
    const char* mark = p.repeats() ? "..." : p.is_required() ? "" : "?";
    const std::string types = p.variable.empty() ? names_of(p.fixed_types) : std::string{p.variable};
    append_item(list, text('`', p.name, mark, "` ", types), "; ");
  }
  return list;
}

std::string cell(std::span<const type_variable> variables) {
  std::string list;
  for (const type_variable& variable : variables)
    append_item(list, text(variable.name(), ": ", names_of(variable.at())), "; ");
  return list;
}

std::string cell(std::span<const attribute_spec> attributes) {
  std::string list;
  for (const attribute_spec& spec : attributes) {
    if (spec.since == internal_opset) continue;
    const std::string fallback = spec.kind == attribute_kind::integer ? text(spec.default_integer)
                                 : spec.kind == attribute_kind::real  ? text(spec.default_real)
                                                                      : std::string{spec.default_string};
    const std::string suffix = spec.when_absent == presence::defaulted  ? "=" + fallback
                               : spec.when_absent == presence::required ? ""
                                                                        : "?";
    append_item(list, text('`', spec.name, suffix, '`'));
  }
  return list;
}

template <class Op>
std::string type_name() {
  const std::unique_ptr<char, void (*)(void*)> whole{
      abi::__cxa_demangle(typeid(Op).name(), nullptr, nullptr, nullptr), std::free};
  return std::string{whole.get()}.substr(std::string_view{"graft::ops::"}.size());
}

template <class... Ops>
void add_spellings(ops::family<Ops...> /*members*/, std::string_view header, std::string_view short_names,
                   std::map<std::uint64_t, std::string>& by_id) {
  const auto spelled = [&](const std::string& type) {
    const bool is_short = short_names.find(' ' + type + ' ') != std::string_view::npos;
    if (type.starts_with("detail::")) return text('`', header, ".hpp`");  // An alias, whose own name is lost.
    return text('`', header, ".hpp` `", type, is_short ? "()`" : "`");
  };
  (by_id.emplace(id_of<Ops>, spelled(type_name<Ops>())), ...);
}

std::string page() {
  std::map<std::uint64_t, std::string> spellings;
#ifdef OPERATOR_FAMILIES  // The build writes that file, and the linter does without.
#include OPERATOR_FAMILIES
#endif
  std::map<std::string, const op_descriptor*> by_name;
  for (const op_descriptor* op : standard_operators().members())
    by_name[text(op->name, op->domain.empty() ? "" : text(" (", op->domain, ')'))] = op;
  std::string out = text(introduction, "There are ", by_name.size(), ".\n\n",
                         "| Operator | In C++ | Since | Inputs | Outputs | Types | Attributes "
                         "|\n|---|---|---|---|---|---|---|\n");
  for (const auto& [name, op] : by_name) {
    out += text("| ", name, " | ", spellings.at(op->id), " | ",
                op->since > 7 || !op->domain.empty() ? text(op->since) : "≤ 7", " | ", cell(op->inputs),
                " | ", cell(op->outputs), " | ", cell(op->variables), " | ", cell(op->attributes), " |\n");
  }
  return out;
}

}  // namespace

int main() try { return std::fputs(page().c_str(), stdout) < 0 ? 1 : 0; } catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
