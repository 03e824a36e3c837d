// Readers keep what they do not understand, and the writers' output opens in other tools.
#include "formats/archive/tar/tar.h"
#include "formats/archive/zip/zip.h"
#include "formats/codecs/stream.h"
#include "normalizers/engine/registry.h"
#include "support/os/atomic_file.h"
#include "tests/fixtures.h"

namespace canon::test {
namespace {

void expect_lossless(const Node& node, std::set<std::string_view>& met) {
  for (size_t i = 0; i < node.parts.size(); ++i) expect_lossless(*node.parts.at(i), met);
  if (node.handler == nullptr) return;
  SizeBudget budget;
  EXPECT_TRUE(node.handler->read(node.input, {Policy(), node.name}, budget)->write() == node.input) << node.name;
  met.insert(node.format);
}

TEST(Formats, AllAreLosslessOnSomeFixture) {
  Policy policy = make_policy(Profile::compare, {"map-path", "man.date", "html.date"});
  policy.keep_nodes = true;
  std::set<std::string_view> met;
  for (const Fixture& fixture : fixtures("noise"))
    expect_lossless(normalized(fixture.bytes('b'), fixture.file_name(), policy), met);
  for (const std::string_view format : format_names()) EXPECT_TRUE(met.contains(format)) << format;
}

class Writers : public InDirectory {};

TEST_F(Writers, EachCodecOpensInItsOwnTool) {
  const std::string text = sh("seq 30000");
  for (const Codec codec : {Codec::gzip, Codec::xz, Codec::zstd, Codec::bzip2}) {
    Stream stream;
    stream.encoding = {codec, default_level(codec)};
    stream.content = Blob(text);
    write_file("packed", pack(stream));
    EXPECT_EQ(sh(std::string(codec_name(codec)) + " -dc <packed"), text);
  }
}

TEST_F(Writers, ATarKeepsWhatLibarchiveWouldDrop) {
  sh("truncate -s 1M sparse; echo end >>sparse; touch $'e\\xcc\\x81';"
     "tar -S --format=pax --pax-option=comment=global,VENDOR.key:=value -cf p.tar sparse e*; echo trailer >>p.tar");
  tar::Archive archive = tar::read(read_file("p.tar"));
  archive.original_bytes = {};
  write_file("again.tar", tar::write(archive));
  EXPECT_EQ(sh("mkdir x; tar xf again.tar -C x 2>/dev/null; cmp sparse x/sparse; ls x"), "e\xCC\x81\nsparse\n");
  for (const char* kept : {"comment=global", "VENDOR.key=value", "trailer"})
    EXPECT_THAT(contents("again.tar"), HasSubstr(kept));
}

TEST_F(Writers, AZipEntryPastFourGigabytesIsReadBack) {
  zip::Archive archive;
  archive.entries.resize(2);
  archive.entries[0].name = "large";
  archive.entries[1].name = "behind";
  zip::pack(archive.entries[0], Blob::zeros(5 * gib), std::nullopt);
  const Blob written = zip::write(archive);
  zip::confirm_listing(archive, written);
  EXPECT_EQ(zip::read(written).entries.at(0).size, 5 * gib);
}

TEST(DosTimes, AreEvenSecondsFrom1980) {
  EXPECT_EQ(zip::from_dos_time(zip::to_dos_time(0)), 315532800);
  EXPECT_EQ(zip::from_dos_time(zip::to_dos_time(1700000001)), 1700000000);
}

}  // namespace
}  // namespace canon::test
