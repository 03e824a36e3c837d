#include "support/bytes/spool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "support/os/file.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr u64 chunk_size = mib;
constexpr u64 smallest_slot = 256;

// Hands out slots in powers of two and reuses them, so the file grows no larger than the peak need.
class ScratchFile {
 public:
  static ScratchFile& instance() {
    static ScratchFile file;
    return file;
  }

  u64 reserve(u64 size) {
    const std::scoped_lock lock(mutex_);
    std::vector<u64>& slots = free_[slot_size(size)];
    if (slots.empty()) return std::exchange(end_, end_ + slot_size(size));
    const u64 offset = slots.back();
    slots.pop_back();
    return offset;
  }
  void release(u64 offset, u64 size) {
    const std::scoped_lock lock(mutex_);
    free_[slot_size(size)].push_back(offset);
  }
  void write(u64 offset, std::string_view bytes) const { file_.write_at(offset, bytes, cannot_write_); }
  void read(u64 offset, std::span<char> into) const { file_.read_at(offset, into); }

 private:
  ScratchFile() {
    const std::string directory = environment("TMPDIR").value_or("/tmp");
    cannot_write_ = fmt::format("cannot write scratch data in {} (TMPDIR chooses the directory)", directory);
    file_ = Descriptor(::open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    if (file_.is_open()) return;
    std::string name = directory + "/canon-XXXXXX";  // NFS has no O_TMPFILE.
    file_ = Descriptor(::mkostemp(name.data(), O_CLOEXEC));
    if (!file_.is_open()) fail_with_errno(cannot_write_);
    ::unlink(name.c_str());
  }
  static u64 slot_size(u64 size) { return std::bit_ceil(std::max(size, smallest_slot)); }

  Descriptor file_;
  std::string cannot_write_;
  std::mutex mutex_;
  std::map<u64, std::vector<u64>> free_;
  u64 end_ = 0;
};

class SlotStore final : public Store {
 public:
  explicit SlotStore(u64 size) : size_(size), offset_(ScratchFile::instance().reserve(size)) {}
  ~SlotStore() override { ScratchFile::instance().release(offset_, size_); }

  void fill(std::string_view bytes) const { ScratchFile::instance().write(offset_, bytes); }
  void read(u64 offset, std::span<char> into) const override { ScratchFile::instance().read(offset_ + offset, into); }

 private:
  u64 size_;
  u64 offset_;
};

Blob keep(std::string_view bytes) {
  if (bytes.size() == chunk_size && all_zero(bytes)) return Blob::zeros(bytes.size());
  if (Blob::memory_allows(bytes.size())) return Blob(std::string(bytes));
  const auto slot = std::make_shared<SlotStore>(bytes.size());
  slot->fill(bytes);
  return {slot, bytes.size()};
}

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
  if (!buffer_.empty()) chunks_.push_back(keep(buffer_));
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
  if (blob.empty()) return;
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
  return Blob::join(all);
}

}  // namespace canon
