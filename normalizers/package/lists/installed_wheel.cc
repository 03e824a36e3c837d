// An installed Python package keeps its wheel's RECORD. The paths start in the directory that holds NAME.dist-info/.
#include "formats/package/wheel_record.h"
#include "normalizers/engine/registry.h"
#include "normalizers/linked/list_format.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

Blob walk(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  for (const char* signature : {".jws", ".p7s"}) {
    if (visitor.tree().find(std::string(visitor.path()) + signature))
      visitor.refuse(fmt::format("{} is signed", visitor.path()));
  }
  for (const std::string_view line : split_lines(without_byte_order_mark(text.text()))) {
    const std::optional<wheel::Row> row = wheel::parse_row(without_line_ending(line));
    std::string_view digits = row ? row->digest : "";
    const std::optional<Hash> hash = hash_named(take_until(digits, '='));
    if (!hash) continue;
    const ListVisitor::File file = visitor.file(join_path(directory_of(visitor.directory()), row->path));
    // Some tools write hex digits, against the specification.
    if (digits.size() == 2 * digest_size(*hash)) {
      text.hex_digest(file, *hash, digits);
    } else {
      digits = digits.substr(0, digits.find('='));
      const std::string old = from_base64(digits);
      if (const std::string now = visitor.digest(file, *hash, old); now != old) text.replace(digits, base64url(now));
    }
    text.fact(file, size_fact, row->size);
  }
  return text.finish();
}

bool claims(const Tree& tree, size_t entry, std::string_view name) {
  return name == "RECORD" && tree.name(entry).ends_with(".dist-info/RECORD");
}

}  // namespace

const ListFormat installed_wheel_list{"record", ListFormat::Kind::record, claims, walk};

}  // namespace canon
