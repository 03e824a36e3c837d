// The scripts in fixtures/, and what they build.
#pragma once

#include "tests/kit.h"

namespace canon::test {

struct Fixture {
  std::string name;  // such as "archive/noise/ar"

  // The rest of the script's line "# KEY: ...".
  std::string setting(std::string_view key) const;
  // Throws when the line is missing, since every text has the empty string in it.
  std::string required_setting(std::string_view key) const;
  std::vector<std::string> words(std::string_view key) const;
  // Builds it, if need be.
  std::string directory(char side) const;
  std::string file_name() const;
  std::string path(char side) const { return directory(side) + "/" + file_name(); }
  Blob bytes(char side) const;
  Policy policy(Profile profile, const std::vector<std::string>& skip = {}) const;
  // What the script's outside tool sees in this version of the artifact.
  std::string observe(const Blob& artifact) const;
};

void PrintTo(const Fixture& fixture, std::ostream* out);
std::vector<Fixture> fixtures(std::string_view kind);

class OnFixture : public InDirectory, public testing::WithParamInterface<Fixture> {};
std::string fixture_test_name(const testing::TestParamInfo<Fixture>& info);

}  // namespace canon::test
