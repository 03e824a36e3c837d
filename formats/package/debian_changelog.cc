#include "formats/package/debian_changelog.h"

#include "formats/codecs/codecs.h"
#include "support/text/calendar.h"
#include "support/text/text.h"

namespace canon::debian_changelog {

std::optional<i64> newest_date(const Blob& packed) {
  try {
    const std::string text = codecs::decode_gzip_head(packed, mib);
    for (const std::string_view line : split_lines(text)) {
      if (line.starts_with(" -- ")) return parse_mail_date(line.substr(line.rfind('>') + 1));
    }
  } catch (const Malformed&) {
    return std::nullopt;  // The engine reports the damage when it gets to that file.
  }
  return std::nullopt;
}

}  // namespace canon::debian_changelog
