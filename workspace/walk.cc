#include "workspace/walk.h"

#include <fmt/core.h>

#include "support/disjoint_sets.h"
#include "support/text/path.h"

namespace canon {
namespace {

// Two files that are named by their digests become one if they differ only in noise.
void check_merged_files(const std::vector<NewName>& names) {
  const auto access_of = [](const NewName& renamed) {
    EntryMetadata metadata = renamed.old.directory->metadata_of(renamed.old.entry);
    metadata.link_target = renamed.link_target;
    metadata.hard_link_target.clear();
    return metadata;
  };
  std::map<std::pair<const Directory*, std::string_view>, const NewName*> first_with_name;
  for (const NewName& renamed : names) {
    const Directory& directory = *renamed.old.directory;
    const auto [first, is_first] = first_with_name.try_emplace({&directory, renamed.name}, &renamed);
    if (!is_first && access_of(renamed) != access_of(*first->second))
      throw Failure(describe_merge(directory.path(first->second->old.entry), directory.path(renamed.old.entry)));
  }
}

}  // namespace

Walk::Walk(const std::vector<Target>& targets, const std::vector<const Directory*>& directories, const Policy& policy,
           Rules rules)
    : targets_(targets), policy_(policy), rules_(std::move(rules)) {
  std::vector<std::pair<size_t, size_t>> ties = rules_.ties;
  std::vector<Job> jobs = make_jobs(directories, ties);
  std::set<size_t> in_jobs;
  DisjointSets sets;
  for (const Job& job : jobs) {
    in_jobs.insert(job.targets.begin(), job.targets.end());
    renamable_.insert(job.renamable.begin(), job.renamable.end());
    for (const size_t target : job.targets) sets.join(job.targets[0], target);
  }
  for (const auto& [a, b] : ties) {
    sets.join(a, b);
    for (const size_t target : {a, b}) {
      if (in_jobs.insert(target).second) jobs.push_back({{target}});
    }
  }
  std::ranges::stable_sort(jobs, {}, [](const Job& job) { return std::ranges::min(job.targets); });
  std::map<size_t, Group*> by_first_target;
  for (Job& job : jobs) {
    const size_t first = sets.smallest_with(job.targets[0]);
    Group*& group = by_first_target[first];
    if (group == nullptr) group = &groups_.emplace_back(Group{{}, {}, first});
    for (const size_t target : job.targets) group_of_[target] = group;
    if (job.lists != nullptr && job.lists->is_artifact) group->is_divisible = false;
    (job.lists != nullptr ? group->last : group->jobs).push_back(std::move(job));
  }
}

std::vector<Job> Walk::make_jobs(const std::vector<const Directory*>& directories,
                                 std::vector<std::pair<size_t, size_t>>& ties) {
  std::vector<Links*> trees;
  for (const Directory* directory : directories) directories_[trees.emplace_back(&directory->links())] = directory;
  families_ = find_debug_families(trees, policy_);
  if (families_.empty() && std::ranges::all_of(trees, [](Links* links) { return links->plan().groups().empty(); }))
    return {};
  for (size_t i = 0; i < targets_.size(); ++i) target_of_.try_emplace({targets_[i].directory, targets_[i].entry}, i);
  std::vector<Job> jobs;
  std::set<size_t> in_families;
  for (const DebugFamily& family : families_) {
    Job job{.targets = {}, .family = &family};
    for (const Scope& file : family.files) {
      if (const auto target = target_of_.find({directories_.at(file.links), file.entry}); target != target_of_.end())
        job.targets.push_back(target->second);
    }
    for (const Scope& path : family.paths) job.renamable.push_back({directories_.at(path.links), path.entry});
    in_families.insert(job.targets.begin(), job.targets.end());
    if (!job.targets.empty()) jobs.push_back(std::move(job));
  }
  for (const Directory* directory : directories) {
    for (const Plan::Group* group : directory->links().plan().groups()) {
      if (Job last = last_job_of(*directory, *group, in_families, ties); !last.targets.empty())
        jobs.push_back(std::move(last));
    }
  }
  return jobs;
}

// It also ties all the group's targets together.
Job Walk::last_job_of(const Directory& directory, const Plan::Group& group, const std::set<size_t>& in_families,
                      std::vector<std::pair<size_t, size_t>>& ties) const {
  const Plan& plan = directory.links().plan();
  Job last{.targets = {}, .lists = &group};
  std::optional<size_t> first;
  std::set<size_t> entries(group.files.begin(), group.files.end());
  entries.insert(group.renamable.begin(), group.renamable.end());
  for (const size_t entry : entries) {
    const auto found = target_of_.find({&directory, entry});
    if (found == target_of_.end()) continue;
    const size_t target = found->second;
    if (!first) first = target;
    ties.emplace_back(*first, target);
    const bool is_last = group.is_artifact || plan.is_list(entry) || plan.is_renamable(entry);
    if (is_last && !in_families.contains(target)) last.targets.push_back(target);
  }
  for (const size_t entry : group.renamable) last.renamable.push_back({&directory, entry});
  return last;
}

const Group* Walk::group_of(size_t target) const {
  const auto found = group_of_.find(target);
  return found == group_of_.end() ? nullptr : found->second;
}

// The engine has looked only at the file's first name.
std::optional<Refusal> Walk::find_protected_name(const Work& work) const {
  const Target& first = targets_[work.target];
  const auto group_of_name = [](const Target& name) {
    return name.directory != nullptr ? name.directory->links().plan().group_of(name.entry) : nullptr;
  };
  for (const size_t index : std::span(work.names).subspan(1)) {
    const Target& other = targets_[index];
    if (other.directory == nullptr) continue;
    if (group_of_name(other) != nullptr && group_of_name(other) != group_of_name(first))
      return Refusal{fmt::format("the hard link {} belongs to another image or repository", other.path), {}};
    const Change change{other.directory->name(other.entry), work.node.input, work.node.output, true,
                        work.node.files_with_new_ids > 0};
    const bool is_checked = !policy_.honor_checksum_files || work.node.is_relinked;
    if (const auto refusal =
            is_checked ? std::nullopt : find_protection(other.directory->links().scope_of(other.entry), change))
      return Refusal{fmt::format("the hard link {} has to stay as it is: {}", other.path, refusal->reason), {}};
  }
  return std::nullopt;
}

Work Walk::normalize(size_t index, const NewBuildIds* new_build_ids) const {
  const Target& target = targets_[index];
  Work work;
  work.target = index;
  work.result.path = target.path;
  work.result.named = target.named;
  work.result.error = target.error;
  if (!target.error.empty()) return work;
  work.result.attempt([&] {
    const Blob& content = work.file.emplace(target.path).content();
    work.names = rules_.names_of(index, *work.file);
    if (work.names[0] != index) return work.names.clear();
    const Scope scope =
        target.directory != nullptr ? target.directory->links().scope_of(target.entry) : Scope{nullptr, 0};
    const Place place{target.named ? Location(target.path) : target.directory->location(target.entry),
                      target.directory != nullptr ? target.directory->name(target.entry) : base_name(target.path),
                      scope.links != nullptr ? &scope : nullptr, new_build_ids};
    const bool is_excluded = !target.named && target.directory->is_excluded(target.entry);
    work.node = is_excluded ? leave_out(content, place, policy_) : canonicalize(content, place, policy_);
    std::optional<Refusal> refusal = work.node.changed() ? find_protected_name(work) : std::nullopt;
    if (!refusal && work.node.changed() && rules_.veto) refusal = rules_.veto(work);
    if (refusal && work.node.is_relinked)
      throw Failure(fmt::format("canon cannot update the digests in this file, because {}", refusal->reason));
    work.result.is_vetoed = refusal.has_value();
    if (refusal) work.node.restore({Notice::Kind::declined, place.location, refusal->reason, refusal->hint});
    for (const size_t name : work.names) {
      if (const Directory* directory = targets_[name].directory)
        directory->links().plan().record(targets_[name].entry, work.node.input, work.node.output);
    }
  });
  return work;
}

BuildIdChanges Walk::run_family(const Job& job, const std::function<void(size_t, Work&)>& take) const {
  const std::vector<Scope>& files = job.family->files;
  std::vector<std::optional<Work>> works(files.size());
  std::vector<Node> nodes = normalize_family(*job.family, policy_, [&](size_t i, const NewBuildIds& ids) {
    const auto target = target_of_.find({directories_.at(files[i].links), files[i].entry});
    if (target != target_of_.end()) works[i] = normalize(target->second, &ids);
    if (works[i] && !works[i]->names.empty()) return works[i]->result.error.empty() ? works[i]->node : Node();
    // A further name of a file goes as its first name does. Any other file that is no target keeps its id.
    Node further;
    if (files[i].entry != directories_.at(files[i].links)->first_name_of(files[i].entry) ||
        (works[i] && works[i]->result.error.empty())) {
      for (const auto& [id, new_id] : ids) further.changed_build_ids.emplace(id, new_id.id);
      further.files_with_new_ids = SIZE_MAX;
    }
    return further;
  });
  BuildIdChanges changes;
  size_t position = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    if (!works[i]) continue;
    if (!works[i]->names.empty()) {
      changes.insert(nodes[i].changed_build_ids.begin(), nodes[i].changed_build_ids.end());
      works[i]->node = std::move(nodes[i]);
    }
    take(position++, *works[i]);
  }
  return changes;
}

Walk::JobResult Walk::run(const Job& job, const std::function<void(Work&)>& take) const {
  JobResult outcome{std::vector<FileResult>(job.targets.size()), {}};
  const auto take_safely = [&](size_t position, Work& work) {
    if (work.result.error.empty() && !work.names.empty()) {
      work.result.take_from(work.node);
      work.result.attempt([&] { take(work); });
    }
    outcome.results[position] = std::move(work.result);
  };
  const auto plan_of = [&](size_t position) -> const Plan& {
    return targets_[job.targets[position]].directory->links().plan();
  };
  FileResult whole;
  whole.attempt([&] {
    BuildIdChanges new_ids;
    if (job.family != nullptr) {
      new_ids = run_family(job, take_safely);
    } else {
      const auto level_of = [&](size_t i) {
        return job.lists != nullptr ? plan_of(i).level_of(targets_[job.targets[i]].entry) : 0;
      };
      visit_in_link_order(job.targets.size(), level_of, [&](size_t i) {
        Work work = normalize(job.targets[i], nullptr);
        take_safely(i, work);
      });
    }
    for (const size_t entry : job.lists != nullptr ? std::span(job.lists->files) : std::span<const size_t>()) {
      const Plan& plan = plan_of(0);
      if (plan.is_list(entry) && plan.follows(entry) && !plan.is_recorded(entry) &&
          std::ranges::all_of(outcome.results, [](const FileResult& result) { return result.error.empty(); }))
        throw Failure(
            fmt::format("canon could not update the digests in {}", targets_[job.targets[0]].directory->path(entry)));
    }
    std::vector<NewName> names;
    for (const DirectoryEntry& old : job.renamable) {
      const Renames renames{new_ids, [&](size_t entry, std::string_view text) {
                              return job.lists != nullptr ? old.directory->links().plan().renamed(entry, text)
                                                          : std::string(text);
                            }};
      names.push_back({old, renames.apply(old.entry, old.directory->name(old.entry)),
                       renames.apply(old.entry, old.directory->link_target(old.entry))});
    }
    if (policy_.profile == Profile::ship) check_merged_files(names);
    outcome.names = std::move(names);
  });
  if (!whole.error.empty()) {
    outcome.results[0].path = targets_[job.targets[0]].path;
    outcome.results[0].error = whole.error;
  }
  return outcome;
}

}  // namespace canon
