// How canon's heap gets memory from the kernel, and gives it back.
#pragma once

#include <cstddef>

namespace canon {

// Buffers come and go with each file. Keeping them in the heap saves faulting their pages in again.
void keep_freed_memory();
// Gives back what the heap has kept. That is too slow to do for each small file.
void release_freed_memory();

// Huge pages spare a large buffer most of its page faults and TLB misses.
void prefer_huge_pages(void* buffer, size_t size);

}  // namespace canon
