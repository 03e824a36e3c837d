// R stores objects in its own serialization format, in which each string follows its length. An .rds or .rdx file holds
// one such object. An .rdb file holds many, each compressed on its own behind its unpacked size.
#include "formats/codecs/codecs.h"
#include "support/text/path.h"
#include "verifier/detect/binary.h"
#include "verifier/detect/detect.h"

namespace canon {

Blob unpack_r_database(const Blob& file) {
  SizeBudget budget(256 * mib);
  Spool objects;
  for (u64 at = 0; at < file.size();) {
    const auto size = load<u32>(file.read(at, 4), 0, big);
    const codecs::Decoded object = codecs::decode_zlib(file.from(at + 4), budget, size);
    require(object.content.size() == size, "an object in an R database has a false size");
    object.content.stream([&](std::string_view chunk) { objects.write(chunk); });
    at += 4 + object.consumed;
  }
  return objects.finish();
}

Findings explain_r_database(const FilePair& files) {
  if (!has_extension(files.name, ".rdb")) return {};
  return explain_binary(unpack_r_database(files.a), unpack_r_database(files.b), Offsets::none);
}

Findings explain_r_data(const FilePair& files) {
  const std::string start("X\n\0\0\0", 5);
  if (files.a.head(start.size()) != start || files.b.head(start.size()) != start) return {};
  if (!has_extension(files.name, ".rdx")) return explain_binary(files.a, files.b, Offsets::possible);
  Finding finding = consequence("r.index", "the offsets into the .rdb file differ");
  finding.follows = Follows::neighbors;
  finding.group.emplace();
  return {finding};
}

}  // namespace canon
