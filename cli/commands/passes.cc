#include <fmt/core.h>

#include "cli/framework/options.h"
#include "cli/framework/output.h"
#include "normalizers/engine/registry.h"
#include "support/text/json.h"

namespace canon::cli {
namespace {

Status run(const Arguments& arguments) {
  Json list = Json::array();
  for (const PassInfo& pass : all_passes()) {
    const std::string_view when = when_it_runs(pass);
    list.push_back({{"name", pass.name}, {"runs", when}, {"summary", pass.summary}});
    if (!arguments.has(json_option)) print(fmt::format("{:19} {:8} {}\n", pass.name, when, pass.summary));
  }
  if (arguments.has(json_option)) print(to_text({{"schema", 1}, {"form", current_form}, {"passes", list}}));
  return Status::done;
}

}  // namespace

Command passes_command() {
  return {"passes",
          "List every pass, and when it runs",
          {"", 0, 0},
          "always: in both profiles. compare: in verify and digest, and in normalize after --enable.\n"
          "opt-in: only after --enable, since it may change behaviour.",
          {json_option},
          run};
}

}  // namespace canon::cli
