#include "normalizers/linked/list_format.h"

#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {

std::string_view ListVisitor::directory() const { return directory_of(path()); }

std::vector<std::string_view> hex_tokens_in(std::string_view text) {
  constexpr size_t shortest = 32;
  std::vector<std::string_view> tokens;
  for (size_t at = 0; at + shortest <= text.size(); ++at) {
    const size_t start = at;
    while (at < text.size() && is_hex_digit(text[at])) ++at;
    if (at - start >= shortest) tokens.push_back(text.substr(start, at - start));
  }
  return tokens;
}

std::string follow_hex(ListVisitor& visitor, ListVisitor::File file, Hash hash, std::string_view recorded) {
  if (recorded.size() != 2 * digest_size(hash) || !std::ranges::all_of(recorded, is_hex_digit))
    throw Malformed(fmt::format("'{}' is not a digest of the stated kind", shortened(recorded, 140)));
  const std::string old = from_hex(recorded);
  const std::string now = visitor.digest(file, hash, old);
  if (now == old) return std::string(recorded);
  return recorded == lower(recorded) ? hex(now) : upper(hex(now));
}

void ListText::hex_digest(ListVisitor::File file, Hash hash, std::string_view piece) {
  replace(piece, follow_hex(visitor_, file, hash, piece));
}

void ListText::fact(ListVisitor::File file, std::string_view name, std::string_view piece) {
  if (!piece.empty()) replace(piece, visitor_.fact(file, name, piece));
}

}  // namespace canon
