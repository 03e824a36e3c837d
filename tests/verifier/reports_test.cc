// Each kind of report, word for word. After a deliberate change, copy the failed test's reports to expected/.
#include "tests/kit.h"

namespace canon::test {
namespace {

class Reports : public InDirectory, public testing::WithParamInterface<std::string> {};

TEST_P(Reports, AreAsExpected) {
  sh("mkdir a b; install -m 644 '" + source_path("tests/forms/corpus/two-members.gz") + R"(' a/noisy.gz
     canon normalize -q -o b/noisy.gz a/noisy.gz
     echo same | tee a/same.txt >b/same.txt; echo gone >a/gone.txt
     echo 'limit = <1 & 2>' >a/real.txt; echo 'limit = <1 & 3>' >b/real.txt
     echo 'made 2024-03-04' >a/stamp; echo 'made 2025-10-11' >b/stamp; md5sum <a/stamp >a/sum; md5sum <b/stamp >b/sum
     touch -d @1700000000 {a,b}/*)");
  const std::string report = "report." + GetParam();
  EXPECT_EQ(attempt(GetParam() == "txt" ? "canon verify a b >" + report : "canon verify a b --report " + report).status,
            1);
  sh("sed -i '/<style>/,/<\\/style>/d' " + report);
  EXPECT_EQ(contents(report), contents(source_path("tests/verifier/expected/" + report)));
}

INSTANTIATE_TEST_SUITE_P(Kinds, Reports, testing::Values("txt", "json", "md", "xml", "html", "sarif"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace canon::test
