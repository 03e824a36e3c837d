#include "tests/fixtures.h"

#include <fmt/core.h>

#include "support/os/file.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::test {
namespace {

std::string script_of(const Fixture& fixture) { return source_path("fixtures/" + fixture.name + ".sh"); }

std::string run_script(const Fixture& fixture, std::string_view action, const std::string& target) {
  return sh(fmt::format("'{}' '{}' {} '{}'", source_path("fixtures/run"), script_of(fixture), action, target));
}

}  // namespace

std::string Fixture::setting(std::string_view key) const {
  const std::string script = contents(script_of(*this));
  const std::string start = fmt::format("# {}: ", key);
  for (const std::string_view line : split(script, '\n')) {
    if (line.starts_with(start)) return std::string(line.substr(start.size()));
  }
  return "";
}

std::string Fixture::required_setting(std::string_view key) const {
  if (setting(key).empty()) throw std::runtime_error(fmt::format("{} needs a line '# {}: ...'", name, key));
  return setting(key);
}

std::vector<std::string> Fixture::words(std::string_view key) const {
  const std::string line = setting(key);
  const std::vector<std::string_view> all = split(line, ' ');
  return {all.begin(), all.end()};
}

std::string Fixture::directory(char side) const {
  static std::set<std::string> built;
  const std::string cache = join_path(FIXTURE_CACHE, name);
  if (!built.contains(name)) run_script(*this, "build", cache);
  built.insert(name);
  return cache + "/" + side;
}

std::string Fixture::file_name() const {
  return setting("file").empty() ? list_directory(directory('a')).at(0).name : setting("file");
}

Blob Fixture::bytes(char side) const { return read_file(path(side)); }

Policy Fixture::policy(Profile profile, const std::vector<std::string>& skip) const {
  Policy policy = make_policy(profile, words("enable"), skip);
  if (profile == Profile::ship) policy.epoch = 1700000000;
  policy.build_root = "/build-root";
  if (policy.runs(map_path_pass)) {
    for (const std::string side : {"first", "the/second-one"})
      policy.path_map.add(fmt::format("{}/{}/work/{}=/usr/src/demo", real_path(FIXTURE_CACHE), name, side));
  }
  return policy;
}

std::string Fixture::observe(const Blob& artifact) const {
  put("observed/" + file_name(), artifact.str());
  return run_script(*this, "observe", "observed/" + file_name());
}

void PrintTo(const Fixture& fixture, std::ostream* out) { *out << fixture.name; }

std::vector<Fixture> fixtures(std::string_view kind) {
  std::vector<Fixture> all;
  for (const TreeEntry& entry : list_tree(source_path("fixtures"))) {
    if (base_name(directory_of(entry.name)) == kind) all.push_back({std::string(without_extension(entry.name))});
  }
  return all;
}

std::string fixture_test_name(const testing::TestParamInfo<Fixture>& info) {
  return replace_all(base_name(info.param.name), "-", "_");
}

}  // namespace canon::test
