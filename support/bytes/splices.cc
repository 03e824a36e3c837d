#include "support/bytes/splices.h"

#include "support/bytes/spool.h"

namespace canon {

void Splices::overwrite(u64 offset, std::string with) {
  const u64 size = with.size();
  replace(offset, size, std::move(with));
}

void Splices::overwrite_word(u64 offset, size_t width, u64 value, std::endian order) {
  std::string word;
  append_word(word, width, value, order);
  overwrite(offset, std::move(word));
}

Blob Splices::apply(const Blob& bytes) const {
  if (pieces_.empty()) return bytes;
  BlobBuilder out;
  u64 at = 0;
  for (const auto& [offset, piece] : pieces_) {
    require(offset >= at, "two fields that have to change overlap");
    require_range(offset, piece.first, bytes.size());
    out.append(bytes.slice(at, offset - at));
    out.append(piece.second);
    at = offset + piece.first;
  }
  out.append(bytes.from(at));
  return out.finish();
}

std::function<u64(u64)> Splices::moves() const {
  std::map<u64, u64> growth{{0, 0}};  // of all that lies before an offset; it wraps around when bytes are removed
  u64 total = 0;
  for (const auto& [offset, piece] : pieces_) growth[offset + piece.first] = total += piece.second.size() - piece.first;
  return [growth = std::move(growth)](u64 offset) { return offset + std::prev(growth.upper_bound(offset))->second; };
}

}  // namespace canon
