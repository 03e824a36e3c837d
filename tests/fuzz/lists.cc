#include "tests/fuzz/lists.h"

#include <map>

#include "formats/archive/tar/tar.h"
#include "formats/codecs/gzip.h"
#include "support/digest.h"
#include "support/text/text.h"

namespace canon::test {
namespace {

// Names and contents. In both, LIST stands for the input, DIGEST for its SHA-256 and SIZE for its size.
using Files = std::vector<std::pair<std::string, std::string>>;

Files rpm_repository(const std::string& type) {
  return {{"repodata/index", "LIST"},
          {"repodata/repomd.xml", "<repomd><data type='" + type +
                                      "'><checksum type='sha256'>DIGEST</checksum><size>SIZE</size>"
                                      "<location href='repodata/index'/></data></repomd>"}};
}

const std::map<std::string_view, Files>& layouts() {
  static const std::map<std::string_view, Files> all{
      {"apt-packages", {{"Packages", "LIST"}}},
      {"apt-release", {{"Release", "LIST"}}},
      {"arch-info", {{".PKGINFO", "LIST"}, {".MTREE", "#mtree\n./.PKGINFO size=SIZE sha256digest=DIGEST\n"}}},
      {"arch-mtree", {{".PKGINFO", "size = 1\n"}, {".MTREE", "LIST"}}},
      {"checksum-file", {{"SHA256SUMS", "LIST"}}},
      {"conda-index", {{"info/index.json", "LIST"}, {"info/paths.json", R"({"paths": []})"}}},
      {"conda-paths", {{"info/index.json", "{}"}, {"info/paths.json", "LIST"}}},
      {"docker-manifest", {{"manifest.json", "LIST"}, {"config.json", "{}"}}},
      {"image-metadata", {{"manifest.json", R"([{"Config": "config.json", "Layers": []}])"}, {"config.json", "LIST"}}},
      {"oci-manifest",
       {{"oci-layout", "{}"},
        {"blobs/sha256/DIGEST", "LIST"},
        {"index.json", R"({"schemaVersion": 2, "manifests": [{"digest": "sha256:DIGEST", "size": SIZE,
                           "mediaType": "application/vnd.oci.image.manifest.v1+json"}]})"}}},
      {"repomd", {{"repodata/repomd.xml", "LIST"}}},
      {"rpm-md-database", rpm_repository("primary_db")},
      {"rpm-md-filelists", rpm_repository("filelists")},
      {"rpm-md-primary", rpm_repository("primary")},
      {"wheel-record", {{"demo.dist-info/RECORD", "LIST"}}},
  };
  return all;
}

void add(tar::Archive& archive, std::string name, Blob content) {
  tar::Entry& entry = archive.entries.emplace_back();
  entry.name = std::move(name);
  entry.type = tar::regular;
  entry.mode = 0644;
  entry.data = std::move(content);
}

}  // namespace

// Every archive also holds a noisy data.gz. The input can say DATA for its digest, which no fuzzer would guess.
std::optional<Blob> archive_around(std::string_view target, const Blob& list) {
  if (!layouts().contains(target)) return std::nullopt;
  gzip::Header header;
  header.time = 1;
  gzip::File noisy;
  noisy.members = {gzip::pack(header, Blob("data"), 1)};
  const Blob data = gzip::write(noisy);
  const Blob input(replace_all(list.str(), "DATA", sha256_hex(data)));
  const auto filled = [&](const std::string& text) {
    return replace_all(replace_all(text, "SIZE", std::to_string(input.size())), "DIGEST", sha256_hex(input));
  };
  tar::Archive archive;
  add(archive, "data.gz", data);
  if (target == "oci-manifest") add(archive, "blobs/sha256/" + sha256_hex(data), data);
  for (const auto& [name, content] : layouts().at(target))
    add(archive, filled(name), content == "LIST" ? input : Blob(filled(content)));
  return tar::write(archive);
}

}  // namespace canon::test
