// Finds what a build has made, and takes it out of the build's directory.
#pragma once

#include <ctime>
#include <string>
#include <vector>

namespace canon {

class Artifacts {
 public:
  // The patterns are paths or globs that start at `source`, or one level above it. Throws Failure for any other.
  Artifacts(const std::vector<std::string>& patterns, const std::string& source);

  struct Collected {
    std::vector<std::string> unmatched;  // patterns
    std::vector<std::string> old_files;  // They came with the source, and the build has not touched them.
    size_t new_files = 0;
  };
  // Copies the artifacts of the build that has run in `directory` since `start` to `target`.
  Collected collect(const std::string& directory, timespec start, const std::string& target) const;

 private:
  std::vector<std::string> patterns_;
};

}  // namespace canon
