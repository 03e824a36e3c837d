#include "support/os/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <memory>

#include "support/bytes/bytes.h"

namespace canon {

void keep_freed_memory() {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_THRESHOLD, 16 * mib);
  ::mallopt(M_TRIM_THRESHOLD, 32 * mib);
#endif
}

void release_freed_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

void prefer_huge_pages(void* buffer, size_t size) {
  constexpr size_t huge_page = 2 * mib;
  if (buffer != nullptr && std::align(huge_page, huge_page, buffer, size) != nullptr)
    ::madvise(buffer, size - size % huge_page, MADV_HUGEPAGE);  // A kernel without them refuses, which does no harm.
}

}  // namespace canon
