#include "verifier/model/report.h"

#include <algorithm>
#include <array>

namespace canon {

Verdict Report::verdict() const {
  Verdict worst = Verdict::identical;
  for (const FileVerdict& file : files) worst = std::max(worst, file.verdict);
  return std::min(worst, Verdict::different);
}

bool Report::passes() const {
  return std::ranges::all_of(files, [this](const FileVerdict& file) { return passes(file.verdict); });
}

size_t Report::count(Verdict verdict) const {
  return static_cast<size_t>(std::ranges::count(files, verdict, &FileVerdict::verdict));
}

size_t Report::root_of(size_t finding) const {
  while (findings[finding].because) finding = *findings[finding].because;
  return finding;
}

std::string_view Report::command_name() const {
  return std::array{"verify", "rebuild", "audit"}.at(static_cast<size_t>(command));
}

std::string_view Report::name_of(Verdict verdict) const {
  if (is_audit() && verdict != Verdict::accepted) return verdict == Verdict::identical ? "clean" : "suspect";
  return std::array{"identical", "equivalent", "accepted", "different", "missing"}.at(static_cast<size_t>(verdict));
}

}  // namespace canon
