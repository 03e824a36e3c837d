#include "rebuild/preloading.h"

#include <unistd.h>

#include "formats/binary/elf/reader.h"
#include "preload/settings.h"
#include "support/os/file.h"
#include "support/text/path.h"
#include "support/text/text.h"

__asm__(".pushsection .rodata\ncanon_preload_start: .incbin \"" CANON_PRELOAD_LIBRARY
        "\"\ncanon_preload_end:\n.popsection");
extern "C" [[gnu::visibility("hidden")]] const char canon_preload_start[], canon_preload_end[];

namespace canon {
namespace {

// Empty if there is no such program. A search of PATH tries many that do not exist, and a build deletes its test
// programs.
std::string find_program(std::string_view name) {
  const std::string directories = contains(name, "/") ? "/" : environment("PATH").value_or("");
  for (const std::string_view directory : split(directories, ':')) {
    std::string path = join_path(directory, name);
    if (::access(path.c_str(), R_OK | X_OK) == 0 && !is_directory(path)) return path;
  }
  return "";
}

// Go makes its own system calls, even where it is linked with the C library.
bool bypasses_c_library(const std::string& path) {
  const Blob content = read_file(path);
  if (!elf::has_magic(content.head(64)) || base_name(real_path(path)).starts_with("ld-")) return false;
  const elf::Reader file(content);
  return file.segment(PT_INTERP) == nullptr || file.find(".go.buildinfo") != nullptr;
}

}  // namespace

Blob preloaded_library() { return Blob(std::string(canon_preload_start, canon_preload_end)); }

std::set<std::string> programs_without_library(std::string_view log) {
  std::set<std::string_view> lines;
  while (!log.empty()) lines.insert(take_until(log, '\n'));
  std::set<std::string> names;
  for (const std::string_view line : lines) {
    const std::string path = line.size() > 1 ? find_program(line.substr(1)) : "";
    if (path.empty()) continue;
    if (line[0] == preload::without_library || if_readable([&] { return bypasses_c_library(path); }).value_or(false))
      names.emplace(base_name(path));
  }
  return names;
}

}  // namespace canon
