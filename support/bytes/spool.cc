#include "support/bytes/spool.h"

#include <fmt/core.h>

#include "support/bytes/scratch.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr u64 chunk_size = mib;
// Referring to a piece takes memory, and reading it a system call each time.
constexpr u64 largest_copied_piece = 512;

}  // namespace

void SizeBudget::check(u64 size) const {
  if (!fits(spent_, size, limit_)) {
    throw LimitExceeded(fmt::format("holds more than {} (--max-size raises the limit)", human_size(limit_)));
  }
}

void SizeBudget::spend(u64 size) {
  check(size);
  spent_ += size;
  check(0);  // Another thread may have spent meanwhile.
}

void SizeBudget::check_members(u64 count) const {
  if (!fits(members_, count, member_limit_))
    throw LimitExceeded(
        fmt::format("holds more than {} (--max-members raises the limit)", counted(member_limit_, "member")));
}

void SizeBudget::check_pieces(u64 count, u64 file_size) const {
  constexpr u64 always_allowed = 100'000;
  constexpr u64 smallest_average = 128;
  check_members(count);
  if (limits_pieces_ && count > std::max(always_allowed, file_size / smallest_average))
    throw Unsupported("the file has more than 100,000 pieces that average under 128 bytes, which is canon's limit");
}

void SizeBudget::expect_members(u64 count) const {
  if (count >= many_members && before_many_members_) before_many_members_();
}

void SizeBudget::spend_members(u64 count) {
  check_members(count);
  members_ += count;
  check_members(0);
}

SizeBudget& SizeBudget::unlimited() {
  static SizeBudget budget;
  return budget;
}

void Spool::write(std::string_view bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const size_t count = std::min<size_t>(bytes.size(), chunk_size - buffer_.size());
    buffer_.append(bytes.substr(0, count));
    bytes.remove_prefix(count);
    if (buffer_.size() == chunk_size) flush();
  }
}

void Spool::flush() {
  if (buffer_.empty()) return;
  chunks_.push_back(buffer_.size() == chunk_size && all_zero(buffer_) ? Blob::zeros(chunk_size) : keep(buffer_));
  buffer_.clear();
}

Blob Spool::finish() {
  flush();
  return Blob::join(chunks_);
}

void BlobBuilder::append(std::string_view bytes) {
  literals_.write(bytes);
  size_ += bytes.size();
}

void BlobBuilder::append(const Blob& blob) {
  if (blob.size() <= largest_copied_piece) return append(blob.str());
  pieces_.push_back({literals_.size(), blob});
  size_ += blob.size();
}

void BlobBuilder::pad_to(u64 alignment) { append(std::string(padding_to(size_, alignment), '\0')); }

Blob BlobBuilder::finish() {
  const Blob literals = literals_.finish();
  std::vector<Blob> all;
  all.reserve(2 * pieces_.size() + 1);
  u64 used = 0;
  for (Piece& piece : pieces_) {
    all.push_back(literals.slice(used, piece.literals_before - used));
    all.push_back(std::move(piece.blob));
    used = piece.literals_before;
  }
  all.push_back(literals.from(used));
  pieces_ = std::vector<Piece>();
  return Blob::join(std::move(all));
}

}  // namespace canon
