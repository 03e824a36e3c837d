// Runs the builds, each in a fresh copy of the source.
#pragma once

#include "rebuild/artifacts.h"
#include "rebuild/conditions.h"
#include "rebuild/work_directory.h"

namespace canon {

struct BuildRequest {
  std::string source;
  std::vector<std::string> command;
  std::vector<std::string> artifacts;
  VariationSet variations;
  std::optional<std::string> keep;
  std::function<void(const std::string&)> say;  // progress and warnings
};

struct BuildFailure : Failure {
  BuildFailure(const std::string& message, std::vector<std::string> lines)
      : Failure(message), log_end(std::move(lines)) {}
  std::vector<std::string> log_end;
};

class Builder {
 public:
  // Throws Failure for a request that cannot work.
  explicit Builder(BuildRequest request);

  const BuildRequest& request() const { return request_; }
  const Conditions& conditions() const { return conditions_; }
  // The source without symlinks, and the places of its copies.
  const std::string& source() const { return source_; }
  std::set<std::string> build_directories() const;
  size_t builds() const { return builds_; }
  // Returns the directory with the build's artifacts. Throws BuildFailure.
  std::string build(VariationSet on);

 private:
  std::string describe(VariationSet on) const;
  void copy_source(const Setup& setup) const;
  [[noreturn]] void fail(VariationSet on, const std::string& what, const std::string& log) const;

  BuildRequest request_;
  std::string source_;
  Artifacts artifacts_;
  WorkDirectory work_;
  std::string results_;  // It has a directory for each build.
  Conditions conditions_;
  size_t builds_ = 0;
};

}  // namespace canon
