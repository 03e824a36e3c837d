#include "verifier/compare/verify.h"

#include "support/text/text.h"
#include "tests/fixtures.h"
#include "tests/verifier/roots.h"
#include "verifier/model/entries.h"
#include "verifier/reports/reports.h"

namespace canon::test {
namespace {

Report verify_fixture(const Fixture& fixture, char first, char second) {
  return verify(fixture.path(first), fixture.path(second), fixture.policy(Profile::compare));
}

class Noise : public OnFixture {};

TEST_P(Noise, IsEquivalentAndNamed) {
  const Report report = verify_fixture(GetParam(), 'a', 'b');
  EXPECT_EQ(report.verdict(), Verdict::equivalent);
  EXPECT_TRUE(report.findings.empty());
  EXPECT_FALSE(report.noise.empty());
  EXPECT_THAT(report.warnings, testing::IsEmpty());
}

// Two passes may remove the same noise, so that neither is needed alone. A fixture lists those under "also".
TEST_P(Noise, IsPutDownToThePassesThatAreNeeded) {
  const Fixture& fixture = GetParam();
  const auto is_needed = [&](const std::string& pass) {
    const Policy without = fixture.policy(Profile::compare, {pass});
    return normalized(fixture.bytes('a'), fixture.file_name(), without).output !=
           normalized(fixture.bytes('b'), fixture.file_name(), without).output;
  };
  std::set<std::string> named;
  for (const canon::Noise& noise : verify_fixture(fixture, 'a', 'b').noise) named.emplace(noise.pass);
  for (const std::string& pass : fixture.words("needs"))
    EXPECT_TRUE(named.contains(pass) || !is_needed(pass)) << pass << " is not named";
  for (const std::string& pass : fixture.words("also")) EXPECT_EQ(named.erase(pass), 1) << pass << " is not named";
  for (const std::string& pass : named) EXPECT_TRUE(is_needed(pass)) << pass << " is named, but not needed";
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Noise, testing::ValuesIn(fixtures("noise")), fixture_test_name);

class Real : public OnFixture {};

TEST_P(Real, GetsItsCauses) {
  for (const Report& report : {verify_fixture(GetParam(), 'a', 'b'), verify_fixture(GetParam(), 'b', 'a')}) {
    const std::string text = text_report(report, {});
    std::set<std::string_view> causes;
    for (const Difference& difference : differences_of(report)) causes.insert(cause_name(difference.cause));
    EXPECT_EQ(report.verdict(), Verdict::different);
    EXPECT_THAT(causes, testing::ElementsAre(GetParam().setting("cause"))) << text;
    const std::vector<std::string> roots = GetParam().words(GetParam().setting("roots").empty() ? "cause" : "roots");
    EXPECT_THAT(root_causes(report.findings), testing::UnorderedElementsAreArray(roots)) << text;
    EXPECT_THAT(text, HasSubstr(GetParam().required_setting("mentions")));
    EXPECT_LT(split_lines(text).size(), 40);
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Real, testing::ValuesIn(fixtures("real")), fixture_test_name);

class Verify : public InDirectory {
 protected:
  static Report directories() { return verify("a", "b", make_policy(Profile::compare)); }
};

TEST_F(Verify, NamesOnlyThePassesThatWereNeeded) {
  sh("mkdir a b; make_objects; for side in a b; do mkdir -p root; shuffled ./*.o | xargs ar rcsD lib.a; mv lib.a root;"
     "(side=a; make_deb p.deb); mv p.deb $side; done");
  const Report report = directories();
  ASSERT_EQ(report.noise.size(), 1);
  EXPECT_EQ(report.noise[0].pass, "ar.order");
  EXPECT_THAT(report.noise[0].paths, testing::ElementsAre(Location("p.deb").member("lib.a")));
}

TEST_F(Verify, ListsOneDifferenceInManyPackagesOnceAndCountsThem) {
  sh("for side in a b; do mkdir -p $side root; echo $side >root/file; for n in 1 2 3; do make_deb $side/$n.deb; done; "
     "done;"
     "cp a/1.deb a/same.deb; cp a/1.deb b/same.deb");
  const Report report = directories();
  ASSERT_EQ(differences_of(report).size(), 1);
  EXPECT_THAT(differences_of(report)[0].paths,
              testing::ElementsAre(Location("1.deb").member("file"), Location("2.deb").member("file"),
                                   Location("3.deb").member("file")));
  EXPECT_THAT(text_report(report, {}), HasSubstr("1 identical, 0 equivalent, 3 different, 0 missing"));
}

TEST_F(Verify, StaysShortOnALargeDifference) {
  sh("mkdir a b; seq 200000 >a/file; seq 200000 | sed 's/7$/x/' >b/file");
  const Report report = directories();
  EXPECT_LT(split_lines(text_report(report, {})).size(), 40);
  EXPECT_THAT(text_report(report, {}), HasSubstr("-v"));
  EXPECT_GT(text_report(report, {true, false}).size(), text_report(report, {}).size());
}

TEST_F(Verify, ComparesWhatAChangesFileListsAndHoldsItToItsDigests) {
  sh(R"sh(for side in a b; do mkdir $side; time=$(pick 1 2); make_gzip >$side/listed.gz; echo $side >$side/other
          printf 'Checksums-Sha256:\n %s %s listed.gz\n' "$(sha256sum <$side/listed.gz | cut -c-64)" \
            "$(wc -c <$side/listed.gz)" >$side/p.changes; done; cp a/p.changes b/official.changes; echo Files: >empty.changes)sh");
  const Policy policy = make_policy(Profile::compare);
  EXPECT_EQ(verify("a/p.changes", "b/p.changes", policy).verdict(), Verdict::equivalent);
  const Report report = verify("b/official.changes", "b/p.changes", policy);
  EXPECT_EQ(report.verdict(), Verdict::different);
  EXPECT_THAT(text_report(report, {}), ContainsRegex("stale-digest.*b/official.changes records"));
  EXPECT_THROW(verify("empty.changes", "empty.changes", policy), Failure);
}

TEST_F(Verify, KeepsAnExclamationMarkInAName) {
  sh("mkdir a b; for side in a b; do echo $side >'Yahoo!.txt'; tar cf $side/'p!.tar' Yahoo*; done");
  const Report report = directories();
  for (const std::string& text : {text_report(report, {}), markdown_report(report), junit_report(report)})
    EXPECT_THAT(text, HasSubstr("Yahoo!.txt in p!.tar"));
  EXPECT_THAT(html_report(report), HasSubstr("<code>Yahoo!.txt</code>"));
}

TEST_F(Verify, KeepsItsVerdictWhenExplainingMeetsALimit) {
  const Ran ran = attempt(
      "for side in a b; do { echo $side; head -c 5M /dev/zero; } >f; bsdtar --format 7zip -cf $side.7z f; done;"
      "canon verify --max-size 1M a.7z b.7z");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, HasSubstr("--max-size"));
}

TEST_F(Verify, KeepsArtifactsTextAsTextInEveryReport) {
  const std::string name = "<b>|`&\x1B[31m\xFF";
  put("a/" + name, "<script>a\n");
  put("b/" + name, "]]>```\n");
  const Report report = directories();
  for (const std::string& text :
       {text_report(report, {}), markdown_report(report), html_report(report), junit_report(report)}) {
    EXPECT_EQ(text.find_first_of("\x1B\xFF"), std::string::npos);
  }
  EXPECT_THAT(html_report(report), Not(HasSubstr("<script>a")));
  put("r.xml", junit_report(report));
  put("r.json", json_report(report));
  EXPECT_EQ(sh(R"(py '
import json, xml.etree.ElementTree as xml
print("]]>```" in xml.parse("r.xml").find(".//failure").text, json.load(open("r.json"))["differences"][0]["paths"][0][:6])')"),
            "True <b>|`&\n");
}

}  // namespace
}  // namespace canon::test
