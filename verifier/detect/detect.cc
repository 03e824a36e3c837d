#include "verifier/detect/detect.h"

#include "support/text/text.h"
#include "verifier/detect/binary.h"
#include "verifier/detect/bytes.h"
#include "verifier/detect/text.h"
#include "verifier/tools/tools.h"

namespace canon {
namespace {

Findings explain_plain_text(const FilePair& files) {
  return is_text(files.a) && is_text(files.b) ? explain_text(files.a, files.b) : Findings();
}

Findings explain_utf16_text(const FilePair& files) {
  const std::optional<Blob> a = files.a.head(2) == files.b.head(2) ? decode_utf16(files.a) : std::nullopt;
  const std::optional<Blob> b = a ? decode_utf16(files.b) : std::nullopt;
  return b ? explain_text(*a, *b) : Findings();
}

Findings explain_any_data(const FilePair& files) {
  return explain_binary(files.a, files.b, Offsets::possible, files.regions());
}

constexpr std::array detectors{explain_elf,        explain_java_class, explain_pyc,       explain_r_database,
                               explain_r_data,     explain_manifest,   explain_changelog, explain_buildinfo,
                               explain_plain_text, explain_utf16_text, explain_any_data};

}  // namespace

Findings explain_content(const FilePair& files) {
  Findings findings;
  for (const auto detector : detectors) {
    findings = if_readable([&] { return detector(files); }).value_or(Findings());
    if (!findings.empty()) break;
  }
  if (findings.empty()) findings.push_back(explain_bytes(files.a, files.b, {}));
  name_tools(findings, files.name, files.a);
  return findings;
}

}  // namespace canon
