// The commands of the recipes in docs/guide/ci.md, in the directories that each service gives them.
#include "tests/kit.h"

namespace canon::test {
namespace {

struct Recipe {
  std::string service;
  std::string checkout;
  std::string commands;  // Ruby, which selects them from the recipe's YAML.
};

void PrintTo(const Recipe& recipe, std::ostream* out) { *out << recipe.service; }

class CiRecipe : public InDirectory, public testing::WithParamInterface<Recipe> {
 protected:
  // `build` is the shell command of `make dist`. An empty `config` means that there is no canon.conf.
  static Ran run(const std::string& build, const std::string& config = "") {
    sh("mkdir project");
    put("project/Makefile", "dist:\n\tmkdir dist; " + build + "\n");
    if (!config.empty()) put("project/canon.conf", config);
    put("project/known.toml", "[[accept]]\npath = 'build-info.txt'\nrule = 'text.path'\nsubject = '*'\n");
    put("commands.rb", "text = File.read(ARGV[0], encoding: 'UTF-8')\nrecipe = YAML.load(text[/^## " +
                           GetParam().service + ".*?^```yaml\\n(.*?)^```/m, 1])\nputs " + GetParam().commands);
    sh(R"(ruby -ryaml commands.rb "$source/docs/guide/ci.md" >job.sh; cd project; git init -q; git add .
          git -c user.name=demo -c user.email=demo@example.org commit -qm demo)");
    return attempt(GetParam().checkout + "; GITHUB_STEP_SUMMARY=summary sh -e ../job.sh; ls canon.{xml,md,html}");
  }
};

constexpr const char* differing_build = "echo same >dist/f; pwd >dist/build-info.txt";

TEST_P(CiRecipe, PassesWithoutAConfigFile) {
  const Ran ran = run("echo same >dist/f");
  EXPECT_EQ(ran.status, 0) << ran.err;
}

TEST_P(CiRecipe, FailsOnADifference) {
  const Ran ran = run(differing_build);
  EXPECT_EQ(ran.status, 1) << ran.err;
  EXPECT_THAT(ran.out, HasSubstr("build-info.txt"));
}

TEST_P(CiRecipe, ReadsTheConfigFile) {
  const Ran ran = run(R"(echo "builddir=$$PWD" >dist/build-info.txt; date +%N >dist/build.log)",
                      sh(R"(sed -n '/^```toml/,/^```$/{/^```/!p}' "$source/docs/guide/ci.md")"));
  EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
}

INSTANTIATE_TEST_SUITE_P(
    Docs, CiRecipe,
    testing::Values(Recipe{"GitHub", "mkdir work; cd work; cp -a ../project first; cp -a ../project second",
                           "recipe['jobs']['verify']['steps'].filter_map { |step| step['run'] }"},
                    Recipe{"GitLab", "cd project; git checkout -q --detach", "recipe['reproducible']['script']"}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace canon::test
