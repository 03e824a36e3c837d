// Saved output of ldd, whose load addresses are new on every run. A file is one only when every line could be ldd's.

#include "normalizers/engine/registry.h"
#include "normalizers/shared/text_spans.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo addresses_pass{"ldd.addresses", "drop the load addresses from a saved ldd listing"};

bool is_line_without_address(std::string_view line) {
  static const Regex pattern(
      R"(|[^\s#][^\t]*:|\S+ => (not found|/.*)|/\S+|\S+\.so[.0-9]*|statically linked|not a dynamic executable|)"
      R"(not regular file|ldd: .*|.*: (version .* not found|no version information available) \(required by .*\)|)"
      R"(.*: error while loading shared libraries: .*)");
  return pattern.matches(line);
}

// None when some line is not ldd's.
std::optional<TextSpans> find_addresses(std::string_view text) {
  static const Regex loaded(R"((?:\S+ => (?:\S.*)?|\S*/.*|\S+\.so[.0-9]*)( \(0x[0-9a-f]+\)))");
  TextSpans addresses;
  for (std::string_view rest = without_byte_order_mark(text); !rest.empty();) {
    const std::string_view line = trim(take_until(rest, '\n'));
    if (const auto match = loaded.match(line)) {
      const std::string_view address = (*match)[1];
      if (line.find(" (0x") != line.size() - address.size()) return std::nullopt;
      addresses.emplace_back(address);
    } else if (!is_line_without_address(line)) {
      return std::nullopt;
    }
  }
  return addresses;
}

// A directory of static libraries can fill the first kilobyte with ldd's complaints.
bool sniff(const Head& head) {
  if (until_nul(head.bytes).size() != head.bytes.size()) return false;
  const bool may_be_one = (contains(head.bytes, " (0x") && contains(head.bytes, ".so")) ||
                          contains(head.bytes, "not a dynamic executable") ||
                          contains(head.bytes, "not regular file") || contains(head.bytes, "statically linked");
  if (!may_be_one || head.file.size() > 64 * mib || !find_addresses(head.bytes.substr(0, head.bytes.rfind('\n') + 1))) {
    return false;
  }
  const std::string text = head.file.str();
  return contains(text, ".so") && !find_addresses(text).value_or(TextSpans()).empty();
}

void drop_addresses(std::string& listing, Edits& edits) {
  erase_found(listing, edits, "load addresses", [&] { return find_addresses(listing).value_or(TextSpans()); });
}

}  // namespace

Handler ldd_handler() {
  return make_handler<std::string>({
      .name = "ldd",
      .sniff = sniff,
      .read = read_plain<read_whole>,
      .write = [](const std::string& listing) { return Blob(listing); },
      .passes = {{addresses_pass, always<drop_addresses>}},
  });
}

}  // namespace canon
