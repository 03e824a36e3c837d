#include "verifier/compare/upload.h"

#include <fmt/core.h>

#include <array>

#include "formats/package/deb822.h"
#include "support/os/file.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {

std::optional<Upload> read_upload(const std::string& path) {
  constexpr u64 largest = 16 * mib;
  constexpr auto fields = std::to_array<std::pair<std::string_view, Hash>>({{"Checksums-Sha512", Hash::sha512},
                                                                            {"Checksums-Sha256", Hash::sha256},
                                                                            {"Checksums-Sha1", Hash::sha1},
                                                                            {"Checksums-Md5", Hash::md5},
                                                                            {"Files", Hash::md5}});
  if (!has_extension(path, ".changes") && !has_extension(path, ".buildinfo")) return std::nullopt;
  const Blob file = read_file(path);
  if (file.size() > largest) throw Failure("a .changes or .buildinfo file may hold at most 16 MiB");
  const std::string text = file.str();
  std::optional<Upload> upload;
  for (const auto& [field, hash] : fields) {
    const std::optional<std::string_view> list = deb822::find(text, field);
    if (list && !upload) upload.emplace();
    for (std::string_view line : split_lines(list.value_or(""))) {
      line = trim(line);
      const std::string name(line.substr(line.find_last_of(" \t") + 1));
      if (name.empty() || contains(name, "/"))
        throw Failure(fmt::format("the field {} lists '{}', which is not a plain file name", field, name));
      const std::string_view digest = take_until(line, ' ');
      line = trim(line);
      // A .buildinfo records when and where the build ran, so it differs by design.
      if (!has_extension(name, ".buildinfo"))
        (*upload)[name].push_back({hash, lower(digest), std::string(take_until(line, ' '))});
    }
  }
  return upload;
}

const RecordedDigest* find_false_digest(const std::vector<RecordedDigest>& recorded, const Blob& content) {
  const auto found = std::ranges::find_if(recorded, [&](const RecordedDigest& one) {
    return parse_number(one.size) != content.size() || one.digest != hex(digest(one.hash, content));
  });
  return found == recorded.end() ? nullptr : &*found;
}

}  // namespace canon
