// The walk over files on disk that every writing command shares. It finds the files that have to change together, and
// runs the engine on them in the right order. The caller decides where the results go.
#pragma once

#include <deque>

#include "normalizers/linked/debug_families.h"
#include "workspace/directory.h"

namespace canon {

struct DirectoryEntry {
  const Directory* directory = nullptr;
  size_t entry = 0;
  auto operator<=>(const DirectoryEntry&) const = default;
};

// A regular file to normalize.
struct Target {
  std::string path;
  const Directory* directory = nullptr;  // null when a named file's directory cannot be listed
  size_t entry = 0;
  bool named = false;      // on the command line
  std::string error = {};  // why it cannot be worked on
};

// Targets that one process has to normalize in one go.
struct Job {
  std::vector<size_t> targets;
  std::vector<DirectoryEntry> renamable = {};  // entries of any kind that the job may give a new name or link target
  const DebugFamily* family = nullptr;
  const Plan::Group* lists = nullptr;  // The job has the lists of this group, and its files that are named by digests.
};

// Targets that have to be written together. The `last` jobs need the results of the others.
struct Group {
  std::vector<Job> jobs;
  std::vector<Job> last;
  size_t first_target = 0;
  bool is_divisible = true;  // It is no image or package, so several processes may share its jobs.
};

// One target, after the engine.
struct Work {
  size_t target = 0;
  std::vector<size_t> names;  // the targets that are this file, the first name first; empty if the file is skipped
  std::optional<InputFile> file;
  Node node;
  FileResult result;
};

struct NewName {
  DirectoryEntry old;
  std::string name;
  std::string link_target;
};

class Walk {
 public:
  struct Rules {
    // The targets that are names of the same file, the first name first.
    std::function<std::vector<size_t>(size_t target, const InputFile&)> names_of;
    // Why a changed file cannot be written. May be empty.
    std::function<std::optional<Refusal>(const Work&)> veto;
    // Pairs of targets that have to be written together for another reason.
    std::vector<std::pair<size_t, size_t>> ties = {};
  };

  Walk(const std::vector<Target>& targets, const std::vector<const Directory*>& directories, const Policy& policy,
       Rules rules);

  // Null for a target that depends on no other, and is a job of its own.
  const Group* group_of(size_t target) const;
  const std::deque<Group>& groups() const { return groups_; }
  bool may_be_renamed(const DirectoryEntry& entry) const { return renamable_.contains(entry); }

  // Calls `take` on any thread for each target, a list after its files. An exception becomes that target's error.
  // Returns each target's result, and the name of each of the job's renamable entries, changed or not.
  struct JobResult {
    std::vector<FileResult> results;
    std::vector<NewName> names;
  };
  JobResult run(const Job& job, const std::function<void(Work&)>& take) const;

 private:
  Work normalize(size_t target, const NewBuildIds* new_build_ids) const;
  std::optional<Refusal> find_protected_name(const Work& work) const;
  BuildIdChanges run_family(const Job& job, const std::function<void(size_t, Work&)>& take) const;
  std::vector<Job> make_jobs(const std::vector<const Directory*>& directories,
                             std::vector<std::pair<size_t, size_t>>& ties);
  Job last_job_of(const Directory& directory, const Plan::Group& group, const std::set<size_t>& in_families,
                  std::vector<std::pair<size_t, size_t>>& ties) const;

  const std::vector<Target>& targets_;
  const Policy& policy_;
  Rules rules_;
  std::map<const Links*, const Directory*> directories_;
  std::vector<DebugFamily> families_;
  std::map<DirectoryEntry, size_t> target_of_;  // only when some files are linked
  std::deque<Group> groups_;
  std::map<size_t, const Group*> group_of_;
  std::set<DirectoryEntry> renamable_;
};

}  // namespace canon
