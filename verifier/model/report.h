// What verify, rebuild or audit found.
#pragma once

#include "normalizers/engine/form.h"
#include "verifier/model/finding.h"

namespace canon {

struct Noise {
  std::string_view pass;
  std::string what;
  std::string_view remark;
  std::vector<Location> paths;
  bool is_left_by_normalize = false;
};

enum class Verdict : u8 { identical, equivalent, accepted, different, missing };

struct FileVerdict {
  std::string path;
  Verdict verdict = Verdict::identical;
  bool is_package = false;
  std::string error;  // It could not be compared, and counts as different.
  std::string
      partner;  // For a file that only B has, its name in A if it was renamed. The findings are under that name.
};

// One entry of a baseline.
struct KnownDifference {
  std::string path;  // a glob
  std::string rule;
  std::string subject;
  std::string reason;
  size_t first_line = 0;
  size_t last_line = 0;
  u64 places = UINT64_MAX;  // how many places with this subject may differ
};

// A variation that `canon rebuild` could not make, or not for the whole build.
struct NotVaried {
  std::string variation;
  std::string reason;
  bool is_partly_varied = false;
};

// A file whose content `canon audit` could not search.
struct NotOpened {
  Location path;
  std::string reason;
};

struct Report {
  // An audit has one side. A file without findings counts as identical there, and one with findings as different.
  enum class Command : u8 { verify, rebuild, audit };
  Command command = Command::verify;
  std::string a;
  std::string b;
  std::string directory;  // With many files, their paths start here on side A.
  int form = current_form;
  bool bitwise = false;
  bool many_files = false;
  bool has_baseline = false;
  std::vector<FileVerdict> files;
  Findings findings;
  std::vector<Noise> noise;
  std::vector<Location> excluded;
  std::vector<KnownDifference> unused;
  std::vector<std::string> warnings;

  size_t builds = 0;
  std::vector<std::string> varied;
  std::vector<NotVaried> not_varied;

  std::vector<std::string> looked_for;
  std::vector<NotOpened> not_opened;

  bool is_audit() const { return command == Command::audit; }
  std::string_view command_name() const;
  std::string_view name_of(Verdict verdict) const;
  Verdict verdict() const;
  bool passes(Verdict verdict) const {
    return verdict < Verdict::different && (verdict != Verdict::equivalent || !bitwise);
  }
  bool passes() const;
  size_t count(Verdict verdict) const;
  // The index of the root cause behind a finding, which may be that finding itself.
  size_t root_of(size_t finding) const;
};

}  // namespace canon
