#include "normalizers/engine/registry.h"
#include "support/os/file.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

std::string notices_of(const std::string& bytes, std::string_view name) {
  std::string text;
  for (const Notice& notice : normalized(Blob(bytes), name, make_policy(Profile::compare)).notices)
    text += notice.reason + "\n";
  return text;
}

TEST(ParseErrors, NameTheFormatTheFieldAndTheOffset) {
  EXPECT_EQ(
      notices_of(std::string("\x1F\x8B\x08\0\0", 5), "s.gz"),
      "the gzip file is truncated or corrupt: the header needs 10 bytes at offset 0, but the data ends at offset 5\n");
}

TEST(ParseErrors, NameTheFieldWhereverAFileIsCutOrOverwritten) {
  for (const TreeEntry& entry : list_directory(source_path("tests/forms/corpus"))) {
    const std::string bytes = contents(source_path("tests/forms/corpus/" + entry.name));
    std::string notices;
    for (size_t at = 0; at < bytes.size(); at += 1 + at / 6) {
      notices += notices_of(bytes.substr(0, at), entry.name);
      notices += notices_of(std::string(bytes).replace(at, 1, "\x7F"), entry.name);
    }
    const size_t unnamed = notices.find(std::string(unnamed_field) + " needs");
    EXPECT_EQ(unnamed, std::string::npos) << entry.name << ": " << notices.substr(unnamed, 80);
  }
}

}  // namespace
}  // namespace canon::test
