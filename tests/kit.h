// What all tests share: a fresh directory, and a shell in which `canon` is the one just built.
#pragma once

#include <gmock/gmock.h>

#include "normalizers/engine/engine.h"

namespace canon::test {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string source_path(std::string_view name);
std::string build_path(std::string_view name);

struct Ran {
  int status;
  std::string out;
  std::string err;
};

// Scripts can call the functions of fixtures/lib.sh, as side a.
Ran attempt(const std::string& script);
// Returns its output. Throws when it fails.
std::string sh(const std::string& script);
// Runs canon, and kills it at the nth of these system calls. False when it ends before that.
bool is_killed_at(const std::string& calls, int nth, const std::string& arguments);

// Goes in front of a command, so that the modes of files bind it even if the tests run as root.
std::string without_privilege();

void put(const std::string& path, std::string_view content);
std::string contents(const std::string& path);

// Each test runs in a directory of its own, which stays when the test fails.
class InDirectory : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  std::string directory_;
};

Node normalized(const Blob& input, std::string_view name, const Policy& policy = make_policy(Profile::ship));

}  // namespace canon::test
