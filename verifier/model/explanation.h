#pragma once

#include <map>

#include "verifier/model/effects.h"

namespace canon {

// What is known about one pair of files, down to their innermost members.
class Explanation {
 public:
  void add(const Location& path, Finding finding);
  void add(const Location& path, Findings findings);
  // Another file may record a digest of these two. `first_finding` is what findings_added() was before they were
  // compared.
  void note_changed_file(const Location& path, const Blob& a, const Blob& b, size_t first_finding);
  // The file's build-id differs between the sides. `has_debug_info` says that the two files show why.
  void note_build_id(const std::string& id, bool has_debug_info) { build_ids_[id] |= has_debug_info; }
  void add_noise(const Location& path, std::string_view pass, std::string_view what, std::string_view remark = {});
  void add_excluded(const Location& path) { excluded_.push_back(path); }
  void set_source_package(const std::string& name);

  // These only grow, so a caller can tell whether a step found anything.
  size_t findings_added() const { return findings_.size(); }
  size_t noise_added() const { return noise_added_; }

 private:
  friend class ReportBuilder;
  Findings findings_;
  std::vector<ChangedFile> changed_files_;
  std::map<std::string, bool> build_ids_;
  std::vector<Noise> noise_;
  std::vector<Location> excluded_;
  size_t noise_added_ = 0;
};

// Joins the explanations of all pairs into a report.
class ReportBuilder {
 public:
  explicit ReportBuilder(Report& report) : report_(report) {}
  void add(Explanation explanation);
  // `context` holds findings about the two builds as a whole. One is reported only if it explains a difference.
  void finish(const Findings& context);

 private:
  Report& report_;
  std::vector<ChangedFile> changed_files_;
  std::map<std::string, bool> build_ids_;
};

}  // namespace canon
