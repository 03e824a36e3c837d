// Gives the names in a directory in sorted or in reverse order. The first read takes all entries from the C library.
#include <dirent.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "preload/hook.h"
#include "preload/settings.h"

namespace canon::preload {

HOOK(dirent64*, readdir64, DIR* directory);

namespace {

struct Listing {
  dirent64* entries;
  size_t count;
  size_t next;
  bool is_read;
};

// By the number of the directory's descriptor. No two threads open one number, so this needs no lock.
std::array<Listing, 16384> listings;
int direction = 0;

[[gnu::constructor]] void read_settings() {
  if (const char* order = std::getenv(order_variable)) direction = std::strcmp(order, "reverse") == 0 ? -1 : 1;
}

Listing* listing_of(DIR* directory) {
  if (direction == 0 || directory == nullptr) return nullptr;
  const auto number = static_cast<size_t>(dirfd(directory));
  return number < listings.size() ? &listings[number] : nullptr;
}

void forget(DIR* directory) {
  Listing* listing = listing_of(directory);
  if (listing == nullptr) return;
  std::free(listing->entries);
  *listing = {};
}

// Some programs rely on "." and ".." coming first.
bool comes_before(const dirent64& a, const dirent64& b) {
  const auto rank = [](const char* name) {
    return std::strcmp(name, ".") == 0 ? 0 : std::strcmp(name, "..") == 0 ? 1 : 2;
  };
  if (rank(a.d_name) != rank(b.d_name)) return rank(a.d_name) < rank(b.d_name);
  return direction > 0 ? std::strcmp(a.d_name, b.d_name) < 0 : std::strcmp(a.d_name, b.d_name) > 0;
}

// Returns false with errno set.
bool read_all(DIR* directory, Listing& listing) {
  const int earlier_error = errno;
  for (size_t capacity = 0;;) {
    errno = 0;
    const dirent64* entry = NEXT(readdir64)(directory);
    if (entry == nullptr && errno != 0) return false;
    if (entry == nullptr) break;
    if (listing.count == capacity) {
      capacity = 2 * capacity + 16;
      void* larger = reallocarray(listing.entries, capacity, sizeof(dirent64));
      if (larger == nullptr) return false;
      listing.entries = static_cast<dirent64*>(larger);
    }
    std::memcpy(&listing.entries[listing.count++], entry, std::min<size_t>(entry->d_reclen, sizeof(dirent64)));
  }
  std::sort(listing.entries, listing.entries + listing.count, comes_before);
  listing.is_read = true;
  errno = earlier_error;
  return true;
}

}  // namespace

dirent64* hook_readdir64(DIR* directory) {
  Listing* listing = listing_of(directory);
  if (listing == nullptr) return NEXT(readdir64)(directory);
  if (!listing->is_read && !read_all(directory, *listing)) {
    forget(directory);
    return nullptr;
  }
  return listing->next < listing->count ? &listing->entries[listing->next++] : nullptr;
}

#if _DIRENT_MATCHES_DIRENT64
HOOK(dirent64*, readdir, DIR* directory) { return hook_readdir64(directory); }
#endif

// Closing a directory's descriptor without closedir would leave its listing to the next one.
HOOK(DIR*, opendir, const char* path) {
  DIR* directory = NEXT(opendir)(path);
  forget(directory);
  return directory;
}

HOOK(int, closedir, DIR* directory) {
  forget(directory);
  return NEXT(closedir)(directory);
}

HOOK(void, rewinddir, DIR* directory) {
  forget(directory);
  NEXT(rewinddir)(directory);
}

HOOK(long, telldir, DIR* directory) {
  const Listing* listing = listing_of(directory);
  return listing != nullptr ? static_cast<long>(listing->next) : NEXT(telldir)(directory);
}

HOOK(void, seekdir, DIR* directory, long position) {
  Listing* listing = listing_of(directory);
  if (listing == nullptr) return NEXT(seekdir)(directory, position);
  listing->next = static_cast<size_t>(position);
}

}  // namespace canon::preload
