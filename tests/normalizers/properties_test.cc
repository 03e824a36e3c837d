// Seeded properties: on archives made at random, and on fixtures damaged at random.
#include <rapidcheck.h>

#include "formats/archive/ar.h"
#include "formats/archive/cpio.h"
#include "formats/archive/tar/tar.h"
#include "formats/archive/zip/zip.h"
#include "tests/fixtures.h"
#include "tests/laws.h"

namespace canon::test {
namespace {

bool holds(int cases, const std::function<void()>& property) {
  rc::detail::TestParams settings;
  settings.seed = 1;
  settings.maxSuccess = cases;
  settings.maxSize = 40;
  const rc::detail::TestResult result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), settings);
  if (!result.is<rc::detail::SuccessResult>()) rc::detail::printResultMessage(result, std::cerr);
  return result.is<rc::detail::SuccessResult>();
}

struct File {
  std::string name;
  std::string content;
  u32 time;
};
using Files = std::vector<File>;

Blob as_tar(const Files& files) {
  tar::Archive archive;
  for (const File& file : files) {
    tar::Entry& entry = archive.entries.emplace_back();
    entry.name = file.name;
    entry.time = file.time;
    entry.data = Blob(file.content);
  }
  return tar::write(archive);
}

Blob as_cpio(const Files& files) {
  cpio::Archive archive;
  for (const File& file : files) {
    cpio::Entry& entry = archive.entries.emplace_back();
    entry.name = file.name;
    entry.mode = 0100644;
    entry.time = entry.inode = file.time;
    entry.data = Blob(file.content);
  }
  archive.end.name = "TRAILER!!!";
  return cpio::write(archive);
}

Blob as_zip(const Files& files) {
  zip::Archive archive;
  for (const File& file : files) {
    zip::Entry& entry = archive.entries.emplace_back();
    entry.name = file.name;
    entry.local.dos_time = entry.central.dos_time = zip::to_dos_time(file.time);
    entry.crc = crc32_of(file.content);
    zip::pack(entry, Blob(file.content), 6);
  }
  return zip::write(archive);
}

Blob as_ar(const Files& files) {
  ar::Archive archive;
  for (const File& file : files) {
    ar::Member& member = archive.members.emplace_back();
    member.name = file.name;
    member.header.time = std::to_string(file.time);
    member.data = Blob(file.content);
  }
  ar::rebuild_tables(archive);
  return ar::write(archive);
}

Files some_files() {
  const auto name = rc::gen::nonEmpty(
      rc::gen::scale(4, rc::gen::container<std::string>(rc::gen::elementOf(std::string("aB-_ \xE9")))));
  Files files;
  for (const std::string& unique : *rc::gen::nonEmpty(rc::gen::container<std::set<std::string>>(name))) {
    files.push_back({"f" + unique + "x", *rc::gen::arbitrary<std::string>(), *rc::gen::arbitrary<u32>()});
  }
  return files;
}

Files rebuilt(Files files) {
  for (size_t i = 0; i < files.size(); ++i) {
    std::swap(files[i], files[*rc::gen::inRange<size_t>(0, i + 1)]);
    files[i].time = *rc::gen::arbitrary<u32>();
  }
  return files;
}

class Archives : public testing::TestWithParam<Blob (*)(const Files&)> {};

TEST_P(Archives, KeepTheLawsAndConverge) {
  EXPECT_TRUE(holds(60, [] {
    const Files files = some_files();
    const Blob first = GetParam()(files);
    RC_ASSERT(find_broken_law(first, "p") == "");
    RC_ASSERT(normalized(first, "p").output.str() == normalized(GetParam()(rebuilt(files)), "p").output.str());
  }));
}

TEST_P(Archives, NeverHideAChangedFile) {
  EXPECT_TRUE(holds(60, [] {
    const Files files = some_files();
    Files changed = rebuilt(files);
    (*rc::gen::arbitrary<bool>() ? changed[0].name : changed[0].content) += '!';
    const Policy policy = make_policy(Profile::compare);
    RC_ASSERT(normalized(GetParam()(files), "p", policy).output.str() !=
              normalized(GetParam()(changed), "p", policy).output.str());
  }));
}

INSTANTIATE_TEST_SUITE_P(TarCpioZipAr, Archives, testing::Values(as_tar, as_cpio, as_zip, as_ar));

class Damaged : public OnFixture {};

TEST_P(Damaged, KeepsTheLaws) {
  const std::string whole = GetParam().bytes('a').str();
  const std::string name = GetParam().file_name();
  EXPECT_TRUE(holds(30, [&] {
    const auto place = rc::gen::resize(100, rc::gen::inRange<size_t>(0, whole.size()));
    std::string bytes = whole;
    bytes[*place] = *rc::gen::element('\0', '9', '\x7F', '\xFF');
    if (*rc::gen::inRange(0, 8) == 7) bytes.resize(*place);
    RC_ASSERT(find_broken_law(Blob(bytes), name) == "");
  }));
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Damaged, testing::ValuesIn(fixtures("noise")), fixture_test_name);

}  // namespace
}  // namespace canon::test
