#include "normalizers/engine/policy.h"

#include <fmt/core.h>

#include "normalizers/engine/registry.h"
#include "support/text/path.h"

namespace canon {
namespace {

bool any_matches(const std::vector<std::string>& globs, std::string_view text) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return matches_glob(glob, text); });
}

void require_known(const std::vector<std::string>& globs) {
  for (const std::string& glob : globs) {
    if (std::ranges::none_of(all_passes(), [&](const PassInfo& pass) { return matches_glob(glob, pass.name); })) {
      throw Failure(fmt::format("no pass matches '{}' (canon passes lists them)", glob));
    }
  }
}

}  // namespace

Policy make_policy(Profile profile, const std::vector<std::string>& enable, const std::vector<std::string>& skip,
                   int form) {
  require_known(enable);
  require_known(skip);
  Policy policy;
  policy.form = form;
  policy.profile = profile;
  for (const PassInfo& pass : all_passes()) {
    if (!pass.forms.contains(form)) continue;
    const bool preset =
        pass.effect == Effect::preserves || (pass.effect == Effect::discards && profile == Profile::compare);
    const bool named = std::ranges::count(enable, pass.name) > 0 && std::ranges::count(skip, pass.name) == 0;
    if (named || ((preset || any_matches(enable, pass.name)) && !any_matches(skip, pass.name)))
      policy.passes.emplace(pass.name);
  }
  if (profile == Profile::compare) {
    policy.epoch = 0;
    policy.touch = true;
    policy.honor_checksum_files = false;
  }
  return policy;
}

}  // namespace canon
