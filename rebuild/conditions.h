// Finds out which variations this machine can make, and puts together each build's conditions from them.
#pragma once

#include <set>

#include "rebuild/variations.h"
#include "verifier/model/report.h"

namespace canon {

class Conditions {
 public:
  // Runs a probe with each wanted variation off and on.
  Conditions(Site site, VariationSet wanted);

  const Site& site() const { return site_; }
  VariationSet varied() const { return varied_; }
  Setup setup(VariationSet on, std::vector<std::string> command) const {
    return setup(varied_, on, std::move(command));
  }

  // Call this after each build, while its programs still exist.
  void note_programs_of(const std::string& command, const std::string& directory);
  // The wanted variations that were not made, or were made only in part.
  std::vector<NotVaried> not_varied() const;

 private:
  Setup setup(VariationSet varied, VariationSet on, std::vector<std::string> command) const;
  std::string run_probe(size_t variation, bool on) const;
  void try_variation(size_t variation);
  std::string program_log() const;

  Site site_;
  VariationSet varied_;
  VariationSet with_namespaces_;
  std::vector<NotVaried> not_varied_;
  std::set<std::string> unreached_programs_;
};

}  // namespace canon
