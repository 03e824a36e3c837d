#include "cli/framework/command.h"

#include <fmt/core.h>

#include "formats/codecs/stream.h"
#include "normalizers/engine/policy.h"
#include "support/text/text.h"

namespace canon::cli {

std::span<const Command> commands() {
  static const std::vector<Command> table{
      normalize_command(), verify_command(), rebuild_command(), audit_command(),  inspect_command(),  digest_command(),
      deps_command(),      batch_command(),  passes_command(),  compat_command(), generate_command(),
  };
  return table;
}

std::vector<std::string> Arguments::get(const ListOption& option) const {
  return has(option) ? values_.find(option.name)->second : std::vector<std::string>();
}

std::optional<std::string> Arguments::last(const Option& option) const {
  return has(option) ? std::optional(values_.find(option.name)->second.back()) : std::nullopt;
}

std::optional<u64> Arguments::get(const NumberOption& option) const {
  const std::optional<std::string> given = last(option);
  if (!given) return std::nullopt;
  const std::optional<u64> value = parse_number(*given);
  if (!value || *value < option.least || *value > option.most) {
    throw Failure(fmt::format("--{} takes a whole number from {} to {}, not '{}'", option.name, option.least,
                              option.most, *given));
  }
  return value;
}

std::string version_text() {
  return fmt::format("canon {} (form {})\n{}", CANON_VERSION, current_form, codec_versions());
}

}  // namespace canon::cli
