// The shell steps of the GitHub action and the GitLab template, with the inputs that docs/guide/ci.md gives them.
#include "tests/kit.h"

namespace canon::test {
namespace {

struct Recipe {
  std::string service;
  std::string job;  // Ruby, which prints the job as a script. `guide` is the guide's YAML.
  std::string reports;
};

void PrintTo(const Recipe& recipe, std::ostream* out) { *out << recipe.service; }

class CiRecipe : public InDirectory, public testing::WithParamInterface<Recipe> {
 protected:
  // `build` is the shell command of `make dist`.
  static Ran run(const std::string& build) {
    put("project/Makefile", "dist:\n\tmkdir dist; " + build + "\n");
    put("project/known.toml", "[[accept]]\npath = 'dist/build-info.txt'\nrule = 'text.path'\nsubject = '*'\n");
    put("job.rb",
        "text = File.read(ENV['SOURCE'] + '/docs/guide/ci.md', encoding: 'UTF-8')\nguide = YAML.load(text[/^## " +
            GetParam().service + R"(.*?^```yaml\n(.*?)^```/m, 1])
                      def packaged(name) = YAML.load_file(ENV['SOURCE'] + '/packaging/' + name)
                      def export(variables) = variables.each { |name, value| puts "export #{name}=#{value.shellescape}" }
                      )" +
            GetParam().job);
    return attempt(R"(SOURCE=$source ruby -ryaml -rshellwords job.rb >job.sh; mkdir runner
                      export RUNNER_TEMP=$PWD/runner GITHUB_STEP_SUMMARY=$PWD/summary; cd project; bash -eo pipefail ../job.sh)");
  }
  static std::string report(const std::string& name) { return contents(GetParam().reports + "/" + name); }
};

TEST_P(CiRecipe, PassesWithAKnownDifference) {
  const Ran ran = run(R"(echo "builddir=$$PWD" >dist/build-info.txt)");
  EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
  EXPECT_THAT(report("canon.xml"), HasSubstr("accepted by the baseline"));
}

TEST_P(CiRecipe, FailsOnANewDifferenceAndPublishesItsReports) {
  const Ran ran = run("umask >dist/mask");
  EXPECT_EQ(ran.status, 1) << ran.err;
  EXPECT_THAT(report("canon.xml"), HasSubstr("trigger: umask"));
  EXPECT_THAT(report("canon.html"), HasSubstr("<b>Trigger:</b> umask"));
  EXPECT_THAT(GetParam().service == "GitHub" ? contents("summary") : report("canon.md"),
              HasSubstr("**Trigger:** umask"));
}

TEST_P(CiRecipe, KeepsTheLogOfAFailedBuild) {
  EXPECT_EQ(run("echo no compiler; false").status, 2);
  EXPECT_THAT(report("1/log"), HasSubstr("no compiler\n"));
}

INSTANTIATE_TEST_SUITE_P(Docs, CiRecipe,
                         testing::Values(Recipe{"GitHub", R"(
  action = packaged('github/action.yml')
  inputs = action['inputs'].transform_values { |input| input['default'] }.merge(guide['jobs']['rebuild']['steps'][1]['with'])
  action['runs']['steps'].select { |step| step['run'] }.each do |step|
    export(step.fetch('env', {}).transform_values { |value| inputs.fetch(value[/inputs\.([\w-]+)/, 1]) })
    puts step['run']
  end)",
                                                "runner/canon"},
                                         Recipe{"GitLab", R"(
  template = packaged('gitlab/canon.gitlab-ci.yml').fetch(guide['reproducible']['extends'])
  export(template['variables'].merge(guide['reproducible']['variables']))
  puts template['script'])",
                                                "project/canon-reports"}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace canon::test
