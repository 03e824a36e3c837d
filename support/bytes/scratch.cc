#include "support/bytes/scratch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "support/bytes/cached_store.h"
#include "support/os/file.h"

namespace canon {
namespace {

constexpr u64 smallest_slot = 256;
constexpr u64 page_size = 64 * kib;
constexpr u64 largest_in_a_page = 4 * kib;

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

class SlotStore final : public CachedStore {
 public:
  explicit SlotStore(u64 bytes) : CachedStore(bytes), offset_(ScratchFile::instance().reserve(bytes)) {}
  ~SlotStore() override { ScratchFile::instance().release(offset_, size()); }

  void fill(u64 offset, std::string_view bytes) const { ScratchFile::instance().write(offset_ + offset, bytes); }

 private:
  void read_uncached(u64 offset, std::span<char> into) const override {
    ScratchFile::instance().read(offset_ + offset, into);
  }

  u64 offset_;
};

Blob keep_in_slot(std::string_view bytes) {
  const auto slot = std::make_shared<SlotStore>(bytes.size());
  slot->fill(0, bytes);
  return {slot, bytes.size()};
}

// Small pieces share a page, which goes to a slot when it is full. That saves a system call and a store for each.
class Page final : public Store {
 public:
  // The offset of the bytes. None if they do not fit, and the page then takes no more.
  std::optional<u64> add(std::string_view bytes) {
    const std::scoped_lock lock(mutex_);
    if (fits(open_.size(), bytes.size(), page_size)) return open_.append(bytes).size() - bytes.size();
    full_ = keep_in_slot(open_);
    std::string().swap(open_);
    return std::nullopt;
  }

  void read(u64 offset, std::span<char> into) const override {
    std::unique_lock lock(mutex_);
    if (full_.empty()) {
      open_.copy(into.data(), into.size(), offset);
      return;
    }
    lock.unlock();
    full_.read(offset, into);
  }

 private:
  mutable std::mutex mutex_;
  std::string open_;
  Blob full_;
};

Blob keep_in_page(std::string_view bytes) {
  static std::mutex mutex;
  static auto page = std::make_shared<Page>();
  const std::scoped_lock lock(mutex);
  std::optional<u64> offset;
  while (!(offset = page->add(bytes))) page = std::make_shared<Page>();
  return Blob(page, *offset + bytes.size()).from(*offset);
}

}  // namespace

Blob keep(std::string_view bytes) {
  if (bytes.empty() || Blob::memory_allows(bytes.size())) return Blob(std::string(bytes));
  return bytes.size() <= largest_in_a_page ? keep_in_page(bytes) : keep_in_slot(bytes);
}

Blob spill(const Blob& bytes) {
  const auto slot = std::make_shared<SlotStore>(bytes.size());
  u64 size = 0;
  bytes.stream([&](std::string_view chunk) { slot->fill(std::exchange(size, size + chunk.size()), chunk); });
  return {slot, size};
}

}  // namespace canon
