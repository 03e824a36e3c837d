// Users store digests, so the compare form of each released form is frozen. README.md says how the lists are kept.
#include <fmt/core.h>

#include "normalizers/engine/registry.h"
#include "support/text/text.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

struct Row {
  std::string digest;
  std::string arguments;  // a file of the corpus, and options
};

std::vector<Row> rows_of(int form) {
  const std::string list = contents(source_path(fmt::format("tests/forms/form-{}.txt", form)));
  std::vector<Row> rows;
  for (std::string_view line : split(list, '\n')) {
    const std::string_view digest = take_until(line, ' ');
    rows.push_back({std::string(digest), std::string(trim(line))});
  }
  return rows;
}

class Form : public testing::TestWithParam<int> {};

TEST_P(Form, GivesItsStoredDigests) {
  for (const Row& row : rows_of(GetParam())) {
    EXPECT_EQ(sh(fmt::format("cd \"$source/tests/forms/corpus\"; canon digest --form {} {} | cut -c-64", GetParam(),
                             row.arguments)),
              row.digest + "\n")
        << row.arguments;
  }
}

TEST_P(Form, HasAnInputForEachPass) {
  std::set<std::string, std::less<>> uncovered;
  for (const PassInfo& pass : all_passes()) {
    if (pass.forms.contains(GetParam())) uncovered.emplace(pass.name);
  }
  for (const Row& row : rows_of(GetParam())) {
    const std::vector<std::string_view> words = split(row.arguments, ' ');
    const auto values_of = [&](std::string_view option) {
      const auto found = std::ranges::find(words, option);
      return found == words.end() ? std::vector<std::string>() : std::vector{std::string(found[1])};
    };
    Policy policy = make_policy(Profile::compare, values_of("--enable"), values_of("--skip"), GetParam());
    for (const std::string& mapping : values_of("--map-path")) policy.path_map.add(mapping);
    if (!policy.path_map.empty()) policy.passes.emplace(map_path_pass.name);
    policy.build_root = join(values_of("--build-root"), "");
    const Blob input(contents(source_path(fmt::format("tests/forms/corpus/{}", words[0]))));
    std::erase_if(uncovered, [&](const std::string& pass) {
      Policy without = policy;
      return without.passes.erase(pass) > 0 && sha256_hex(normalized(input, words[0], without).output) != row.digest;
    });
  }
  EXPECT_THAT(uncovered, testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Each, Form, testing::Range(1, current_form + 1));

class Environment : public InDirectory {};

// In Turkish, "I" and "i" are not one letter, and this locale's bytes are not UTF-8.
TEST_F(Environment, ChangesNeitherProfile) {
  sh("mkdir locales; localedef -i tr_TR -f ISO-8859-9 locales/tr_TR");
  // With LOCPATH, glibc's newlocale() leaks, and a library that qpdf needs calls it when it is loaded.
  const std::string elsewhere = "LSAN_OPTIONS=detect_leaks=0 LOCPATH=$PWD/locales LC_ALL=tr_TR TZ=XXX-14 ";
  ASSERT_EQ(sh(elsewhere + "locale charmap"), "ISO-8859-9\n");
  for (const std::string profile : {"ship", "compare"}) {
    const std::string normalize =
        "canon normalize -q --level 1 --profile " + profile + " \"$source/tests/forms/corpus\" -o ";
    EXPECT_EQ(sh(fmt::format("{0}here; {1}{0}there; diff -r here there; rm -r here there", normalize, elsewhere)), "");
  }
}

}  // namespace
}  // namespace canon::test
