#include "cli/compat/add_det_handlers.h"

#include <array>

#include "formats/binary/pyc.h"
#include "normalizers/engine/registry.h"
#include "support/text/text.h"

namespace canon::cli::add_det {
namespace {

// A cut inside a member's data is an error, and a cut inside a header is not.
Fault find_ar_fault(const Input& input) {
  constexpr std::string_view magic = "!<arch>\n";
  constexpr u64 header_size = 60;
  const Blob& content = input.content;
  if (content.size() < magic.size()) return Fault::error;
  if (content.head(magic.size()) != magic) return Fault::unsupported;
  if (!input.is_corrupt) return Fault::none;
  for (u64 at = magic.size(); fits(at, header_size, content.size());) {
    const std::string header = content.read(at, header_size);
    if (!header.ends_with("`\n")) break;
    const std::optional<u64> size = parse_number(trim(std::string_view(header).substr(48, 10)));
    if (!size || !fits(at + header_size, *size, content.size())) return Fault::error;
    at += header_size + *size + (*size % 2);
  }
  return Fault::unsupported;
}

// add-det reads only the header, so damage behind it matters only when the header's time has to change.
Fault find_gzip_fault(const Input& input) {
  constexpr u64 header_size = 10;
  const std::string header = input.content.head(header_size);
  if (header.size() < header_size) return Fault::error;
  const bool keeps_late_time = input.is_corrupt && load<u32>(header, 4) > input.epoch;
  return !header.starts_with("\x1f\x8b") || keeps_late_time ? Fault::unsupported : Fault::none;
}

Fault find_zip_fault(const Input& input) {
  const Handler* handler = find_handler(input.content, "file.zip", current_form);
  if (handler != nullptr && handler->name == "zip" && !input.is_corrupt) return Fault::none;
  try {
    zip_handler().read(input.content, {Policy(), ""}, SizeBudget::unlimited());
  } catch (const Malformed&) {
    return Fault::error;
  } catch (const Unsupported&) {
    return Fault::unsupported;
  }
  return input.is_corrupt ? Fault::unsupported : Fault::none;
}

Fault find_pyc_fault(const Input& input) {
  const std::string head = input.content.head(4);
  if (head.size() < 4) return Fault::error;
  const auto magic = load<u16>(head, 0);
  const bool is_python_3 = magic >= 3000 && magic <= 4000;
  const bool is_older = magic >= 20121 && magic <= 62211;
  return pyc::has_magic(head, true) && (is_python_3 || is_older) && !input.is_corrupt ? Fault::none
                                                                                      : Fault::unsupported;
}

}  // namespace

std::span<const FileHandler> file_handlers() {
  static constexpr auto all = std::to_array<FileHandler>({
      {"ar", "ar", ".a", find_ar_fault},
      {"jar", "zip", ".jar", find_zip_fault},
      {"javadoc", "javadoc", ".html", [](const Input&) { return Fault::none; }},
      {"gzip", "gzip", ".gz", find_gzip_fault},
      {"pyc", "pyc", ".pyc", find_pyc_fault},
      {"zip", "zip", ".zip", find_zip_fault},
      {zero_mtime_handler, "pyc", ".pyc", find_pyc_fault},
  });
  return all;
}

}  // namespace canon::cli::add_det
