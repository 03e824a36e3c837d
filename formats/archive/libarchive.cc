#include "formats/archive/libarchive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <exception>

#include "formats/archive/iso.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::libarchive {
namespace {

class Reader {
 public:
  Reader(Blob bytes, Kind kind, size_t chunk_size)
      : bytes_(std::move(bytes)), chunk_(chunk_size, '\0'), handle_(archive_read_new(), archive_read_free) {
    if (!handle_) throw std::bad_alloc();
    // Anything but OK means that libarchive would run an outside program.
    require(enable(kind) == ARCHIVE_OK, "this libarchive cannot read it");
    archive_read_set_callback_data(handle_.get(), this);
    archive_read_set_read_callback(handle_.get(), [](archive*, void* self, const void** buffer) {
      return static_cast<Reader*>(self)->next_chunk(buffer);
    });
    archive_read_set_seek_callback(handle_.get(), [](archive*, void* self, la_int64_t offset, int whence) {
      return static_cast<Reader*>(self)->seek(offset, whence);
    });
    archive_read_set_skip_callback(handle_.get(), [](archive*, void* self, la_int64_t count) {
      const auto before = static_cast<la_int64_t>(static_cast<Reader*>(self)->at_);
      return static_cast<Reader*>(self)->seek(count, SEEK_CUR) - before;
    });
    check(archive_read_open1(handle_.get()));
  }

  std::optional<Entry> next() {
    archive_entry* header = nullptr;
    if (check(archive_read_next_header(handle_.get(), &header)) == ARCHIVE_EOF) return std::nullopt;
    Entry entry;
    if (const char* name = archive_entry_pathname(header))
      entry.name = name;
    else if (const char* utf8 = archive_entry_pathname_utf8(header))
      entry.name = utf8;
    if (const char* target = archive_entry_symlink(header)) entry.link = target;
    if (archive_entry_size_is_set(header) != 0) entry.size = static_cast<u64>(archive_entry_size(header));
    entry.mode = archive_entry_mode(header);
    entry.time = archive_entry_mtime(header);
    return entry;
  }

  Blob content(SizeBudget& budget) {
    Spool spool;
    std::string buffer(64 * kib, '\0');
    while (const la_ssize_t count = archive_read_data(handle_.get(), buffer.data(), buffer.size())) {
      if (count < 0) fail();
      budget.spend(static_cast<u64>(count));
      spool.write({buffer.data(), static_cast<size_t>(count)});
    }
    return spool.finish();
  }

 private:
  int enable(Kind kind) {
    archive* handle = handle_.get();
    switch (kind) {
      case Kind::tar:
        archive_read_support_format_tar(handle);
        return archive_read_set_format_option(handle, "tar", "mac-ext", nullptr);
      case Kind::cpio: return archive_read_support_format_cpio(handle);
      case Kind::zip:
        archive_read_support_format_zip_seekable(handle);
        return archive_read_set_format_option(handle, "zip", "mac-ext", nullptr);
      case Kind::seven_zip: return archive_read_support_format_7zip(handle);
      case Kind::iso: return archive_read_support_format_iso9660(handle);
      case Kind::cab: return archive_read_support_format_cab(handle);
      case Kind::lz4: archive_read_support_format_raw(handle); return archive_read_support_filter_lz4(handle);
      case Kind::lzip: archive_read_support_format_raw(handle); return archive_read_support_filter_lzip(handle);
    }
    return ARCHIVE_FATAL;
  }

  // Exceptions must not cross the C library, so one waits in `error_`.
  la_ssize_t next_chunk(const void** buffer) noexcept {
    try {
      const size_t size = std::min<u64>(chunk_.size(), bytes_.size() - at_);
      bytes_.read(at_, {chunk_.data(), size});
      at_ += size;
      *buffer = chunk_.data();
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  la_int64_t seek(la_int64_t offset, int whence) {
    const auto size = static_cast<la_int64_t>(bytes_.size());
    la_int64_t base = whence == SEEK_END ? size : 0;
    if (whence == SEEK_CUR) base = static_cast<la_int64_t>(at_);
    at_ = static_cast<u64>(base + std::clamp(offset, -base, size - base));
    return static_cast<la_int64_t>(at_);
  }

  [[noreturn]] void fail() const {
    if (error_) std::rethrow_exception(error_);
    const char* message = archive_error_string(handle_.get());
    throw Malformed(message != nullptr ? message : "libarchive cannot read it");
  }

  int check(int result) const {
    if (result < ARCHIVE_WARN || result == ARCHIVE_RETRY) fail();
    return result;
  }

  Blob bytes_;
  std::string chunk_;
  u64 at_ = 0;
  std::exception_ptr error_;
  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

// libarchive converts other names by locale and Unicode form, and turns backslashes around.
bool is_plain(std::string_view name) {
  return std::ranges::all_of(name, [](char c) { return c > 0 && c < '\x7F' && c != '\\'; });
}

bool agrees(const Entry& entry, const Expected& expected) {
  if (expected.size && entry.size && *entry.size != *expected.size) return false;
  return !is_plain(expected.name) || !entry.name || !is_plain(*entry.name) || *entry.name == expected.name ||
         clean_path(*entry.name) == clean_path(expected.name);
}

}  // namespace

void read(const Blob& archive, Kind kind, SizeBudget* budget, const std::function<void(Entry&&)>& visit) {
  Reader reader(archive, kind, budget != nullptr ? 4 * kib : 512);  // A listing needs only the headers.
  while (std::optional<Entry> entry = reader.next()) {
    if (budget != nullptr) {
      budget->spend_members(1);
      entry->content = reader.content(*budget);
    }
    visit(std::move(*entry));
  }
}

void confirm(const Blob& archive, Kind kind, const std::vector<Expected>& members) {
  if (members.empty()) return;  // libarchive does not recognize an empty archive.
  size_t count = 0;
  try {
    read(archive, kind, nullptr, [&](const Entry& entry) {
      if (count == members.size() || !agrees(entry, members[count])) {
        throw Bug(fmt::format("libarchive reads {} differently", entry.name.value_or("a member")));
      }
      ++count;
    });
  } catch (const Malformed& error) {
    throw Bug(fmt::format("libarchive cannot read the result: {}", error.what()));
  }
  if (count != members.size()) throw Bug(fmt::format("libarchive does not list {}", members[count].name));
}

void confirm_or_decline(const std::function<void()>& check_output, const std::function<void()>& check_input) {
  constexpr const char* reason = "libarchive cannot read it, so canon could not check a rewritten copy";
  try {
    check_output();
  } catch (const Bug&) {
    try {
      check_input();
    } catch (const Bug&) {
      throw Unsupported(reason);
    } catch (const Malformed&) {
      throw Unsupported(reason);
    }
    throw;
  }
}

std::optional<Kind> foreign_kind(const Blob& bytes) {
  const std::string head = bytes.head(8);
  if (head.starts_with("7z\xBC\xAF\x27\x1C")) return Kind::seven_zip;
  if (head == std::string_view("MSCF\0\0\0\0", 8)) return Kind::cab;
  if (head.starts_with("\x04\x22\x4D\x18") || head.starts_with("\x02\x21\x4C\x18")) return Kind::lz4;
  if (head.starts_with("LZIP\x01")) return Kind::lzip;
  if (iso::has_magic(bytes)) return Kind::iso;
  return std::nullopt;
}

}  // namespace canon::libarchive
