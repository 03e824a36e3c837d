#pragma once

#include <span>

#include "normalizers/engine/format.h"

namespace canon {

std::span<const Handler> handlers();
// Null when no format claims the file.
const Handler* find_handler(const Blob& file, std::string_view name);
// Sorted by name, each once, with the forms of all its implementations.
std::span<const PassInfo> all_passes();

Handler ar_handler();
Handler bflt_handler();
Handler bzip2_handler();
Handler cpio_handler();
Handler deb_handler();
Handler elf_handler();
Handler gem_handler();
Handler gem_specification_handler();
Handler gzip_handler();
Handler jar_manifest_handler();
Handler javadoc_handler();
Handler ldd_handler();
Handler mo_handler();
Handler pe_handler();
Handler png_handler();
Handler properties_handler();
Handler pyc_handler();
Handler rpm_handler();
Handler tar_handler();
Handler uimage_handler();
Handler xz_handler();
Handler zip_handler();
Handler zstd_handler();

}  // namespace canon
