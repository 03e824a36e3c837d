// What verify found. Strings hold raw bytes from artifacts; each writer escapes them.
#pragma once

#include "normalizers/engine/engine.h"

namespace canon {

struct Evidence {
  enum class Kind : u8 { note, a, b, removed, added, context };
  Kind kind;
  std::string text;

  // With its label, such as "A: " or "+".
  std::string line() const;
};

// Why one file differs.
struct Finding {
  Cause cause = Cause::content;
  std::string summary;
  std::vector<Evidence> evidence;
  std::string fix;
  std::string key;  // Files with one cause and key share an entry. Empty: the summary and evidence must be equal.

  Finding(Cause why, std::string what, std::string remedy = {})
      : cause(why), summary(std::move(what)), fix(std::move(remedy)) {}
  void note(std::string text) { evidence.push_back({Evidence::Kind::note, std::move(text)}); }
  void sides(std::string a, std::string b);
};

struct Difference : Finding {
  std::vector<Location> paths;
};

struct Noise {
  std::string_view pass;
  std::string what;
  std::string_view remark;
  std::vector<Location> paths;
  bool is_left_by_normalize = false;
};

enum class Verdict : u8 { identical, equivalent, different, missing };

struct FileVerdict {
  std::string path;
  Verdict verdict = Verdict::identical;
  bool is_package = false;
  std::string error;  // It could not be compared, and counts as different.
};

struct Report {
  std::string a;
  std::string b;
  int form = current_form;
  bool bitwise = false;
  bool many_files = false;
  std::vector<FileVerdict> files;
  std::vector<Difference> differences;
  std::vector<Noise> noise;
  std::vector<Location> excluded;
  std::vector<std::string> warnings;

  Verdict verdict() const;
  bool passes(Verdict verdict) const {
    return verdict == Verdict::identical || (verdict == Verdict::equivalent && !bitwise);
  }
  size_t count(Verdict verdict) const;
};

std::string_view cause_name(Cause cause);
std::string_view verdict_name(Verdict verdict);

}  // namespace canon
