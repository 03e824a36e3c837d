#include "tests/kit.h"

namespace canon::test {
namespace {

class DigestCommand : public InDirectory {};

TEST_F(DigestCommand, ChecksAListInWhicheverFormMatches) {
  sh(R"(cp "$source"/tests/forms/corpus/{windows.zip,text.gz} .; grep -h windows.zip "$source"/tests/forms/form-?.txt >list)");
  EXPECT_EQ(sh("canon digest --check list"), "windows.zip: OK (form 1)\nwindows.zip: OK (form 2)\n");
  EXPECT_EQ(attempt("canon digest --check --form 2 list").out, "windows.zip: FAILED\nwindows.zip: OK (form 2)\n");
  EXPECT_EQ(attempt("cp text.gz windows.zip; canon digest --check list").status, 1);
  EXPECT_EQ(attempt("rm windows.zip; canon digest --check list").status, 2);
}

TEST_F(DigestCommand, ChecksWhatItPrinted) {
  sh(R"(mkdir d; for name in plain 'a b' $'a\\b\n\t\r\xff'; do make_gzip >"d/$name"; done
        { canon digest d; canon digest --tree d; } | sed 's/$/\r/' >list)");
  EXPECT_EQ(sh("canon digest --check list | grep -c OK"), "4\n");
  EXPECT_EQ(sh("canon digest d | canon digest --check - | grep -c OK"), "3\n");
}

TEST_F(DigestCommand, RefusesAListWithALineThatItCannotCheck) {
  const Ran ran = attempt("touch f; { canon digest f; md5sum f; } >list; canon digest --check list");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("list: line 2"));
  EXPECT_EQ(attempt("canon digest --check f").status, 2);
}

TEST_F(DigestCommand, RefusesATreeWhoseFilesAreAllExcluded) {
  sh("mkdir -p d/sub; canon digest --tree d --exclude '*.log'; touch d/sub/a.log");
  const Ran ran = attempt("canon digest --tree d --exclude '*.log'");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("d: --exclude leaves no file"));
}

TEST_F(DigestCommand, ATreeHasTheDocumentedLayout) {
  sh("mkdir -p d/sub; echo text >d/f; ln -s f d/l");
  EXPECT_EQ(sh("canon digest --tree d | cut -c-64"), sh(R"(printf '%s\n' 'canon tree' \
      "1:f,6:100644,3:0:0,1:0,0:,0:,64:$(sha256sum <d/f | cut -c-64)," '1:l,6:120000,3:0:0,1:0,1:f,0:,0:,' \
      '3:sub,5:40755,3:0:0,1:0,0:,0:,0:,' | sha256sum | cut -c-64)"));
}

}  // namespace
}  // namespace canon::test
