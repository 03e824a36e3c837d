#include "cli/framework/command.h"

#include <fmt/core.h>

#include "formats/codecs/stream.h"
#include "normalizers/engine/policy.h"
#include "support/text/text.h"

namespace canon::cli {

std::span<const Command> commands() {
  static const std::vector<Command> table{
      normalize_command(), verify_command(), digest_command(), deps_command(),
      batch_command(),     passes_command(), compat_command(), generate_command(),
  };
  return table;
}

std::vector<std::string> Arguments::all(std::string_view option) const {
  const auto found = values_.find(option);
  return found == values_.end() ? std::vector<std::string>() : found->second;
}

std::optional<std::string> Arguments::text(std::string_view option) const {
  return has(option) ? std::optional(all(option).back()) : std::nullopt;
}

std::optional<u64> Arguments::number(std::string_view option, u64 least, u64 most) const {
  const std::optional<std::string> given = text(option);
  if (!given) return std::nullopt;
  const std::optional<u64> value = parse_number(*given);
  if (!value || *value < least || *value > most)
    throw Failure(fmt::format("--{} takes a whole number from {} to {}, not '{}'", option, least, most, *given));
  return value;
}

std::string version_text() {
  return fmt::format("canon {} (form {})\n{}", CANON_VERSION, current_form, codec_versions());
}

}  // namespace canon::cli
