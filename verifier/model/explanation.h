#pragma once

#include <map>
#include <unordered_map>

#include "verifier/model/report.h"

namespace canon {

// What is known about one pair of files, down to their innermost members.
class Explanation {
 public:
  // A file keeps its most fundamental cause; what else differs in it becomes further evidence.
  void add(const Location& path, Finding finding);
  // A difference that usually only follows from another. It is reported when there is no other.
  void add_effect(const Location& path, Finding finding);
  // The file's build-id differs between the sides. `has_debug_info` says that the two files show why.
  void note_build_id(const std::string& id, bool has_debug_info) { build_ids_[id] |= has_debug_info; }
  void add_noise(const Location& path, std::string_view pass, std::string_view what, std::string_view remark = {});
  void add_excluded(const Location& path) { excluded_.push_back(path); }

  // These only grow, so a caller can tell whether a step found anything.
  size_t findings_added() const { return findings_added_; }
  size_t noise_added() const { return noise_added_; }

 private:
  friend class ReportBuilder;
  std::vector<std::pair<Location, Finding>> findings_;
  std::map<Location, size_t> finding_of_;
  std::vector<Difference> effects_;
  std::map<std::string, bool> build_ids_;
  std::vector<Noise> noise_;
  std::vector<Location> excluded_;
  size_t findings_added_ = 0;
  size_t noise_added_ = 0;
};

// Merges explanations, so that one difference in many files is one entry.
class ReportBuilder {
 public:
  explicit ReportBuilder(Report& report) : report_(report) {}
  void add(Explanation explanation);
  // Sorts: the most fundamental cause first, and within a cause the most widespread.
  void finish();

 private:
  Report& report_;
  std::unordered_map<std::string, size_t> entry_of_;
  std::vector<Difference> effects_;
  std::map<std::string, bool> build_ids_;
};

}  // namespace canon
