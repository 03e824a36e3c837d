#pragma once

#include <set>

#include "verifier/model/finding.h"

namespace canon::test {

inline std::set<std::string> root_causes(const Findings& findings) {
  std::set<std::string> causes;
  for (const Finding& finding : findings) {
    if (!finding.because) causes.emplace(cause_name(finding.cause));
  }
  return causes;
}

}  // namespace canon::test
