#include <graft/pattern/print.hpp>

#include "../jobs/extended.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

class rules_command final : public subcommand {
 public:
  void declare(option_list& /*options*/) override {}

  outcome run(const context& /*shared*/) override {
    std::string listing;
    json rules = json::array();
    for (const pattern::rule_info* rule : listed_rules()) {
      listing += text(listing.empty() ? "" : "\n", *rule, '\n');
      rules.append(json::object({{"name", rule->name},
                                 {"approximate", rule->approximate},
                                 {"opt_in", rule->opt_in},
                                 {"definition", to_string(*rule)}}));
    }
    return {listing, json::object({{"rules", rules}}), true};
  }
};

}  // namespace

std::unique_ptr<subcommand> make_rules() { return std::make_unique<rules_command>(); }

}  // namespace graft::cli
