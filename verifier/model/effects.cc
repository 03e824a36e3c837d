// A detector sees one file, so it cannot know that the compiler named in one file also made the code in another, or
// that a changed word is the digest of a changed file. Three steps find such links, from the most certain to the least:
//
// 1. Text whose only changes repeat known values (a digest, a version, the hash in a file's name) follows from them.
// 2. What is unexplained within the reach of another tool or version is a likely effect of that.
// 3. Offsets, ids and lists follow from any other finding near them.
//
// For steps 2 and 3, each cause is filed under keys that name its surroundings, and each candidate looks up its own.
#include "verifier/model/effects.h"

#include <map>
#include <set>
#include <unordered_map>

#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Keys = std::vector<std::string>;

// The packages of one source count as one, and so do all loose files.
std::string package_of(const Finding& finding) {
  if (!finding.source_package.empty()) return "of " + finding.source_package;
  return finding.path.steps().size() > 1 ? std::string(finding.path.steps()[0]) : "";
}

std::string archive_of(const Location& path) {
  return path.text().substr(0, path.text().size() - path.steps().back().size());
}

// The file itself, and then each directory and archive around it.
Keys surroundings_of(std::string_view kind, const Location& path) {
  Keys keys{fmt::format("{} {}", kind, path.text())};
  for (std::string_view rest = path.text(); !rest.empty();) {
    const size_t separator = rest.find_last_of("/!");
    rest = rest.substr(0, separator == std::string_view::npos ? 0 : separator);
    keys.push_back(fmt::format("{} {}", kind, rest));
  }
  return keys;
}

// Whether another tool or version could be behind this finding.
bool is_open(const Finding& finding) {
  using enum Cause;
  const Cause cause = finding.cause;
  return cause == content || cause == missing_file || cause == renamed_file || cause == link_order ||
         cause == line_order || cause == item_order || finding.rule == "text.hex-id" ||
         (finding.certainty == Certainty::likely && finding.reach == Reach::nothing);
}

Keys keys_within_reach(const Finding& cause) {
  const std::string package = package_of(cause);
  Keys keys;
  if (cause.cause == Cause::version) keys.push_back("upload " + cause.path.text());
  if (!cause.build_id.empty() && !cause.is_in_debug_file && cause.follows == Follows::nothing)
    keys.push_back("program " + cause.build_id);
  if (cause.reach == Reach::nothing) return keys;
  keys.push_back("file " + cause.path.text());
  if (cause.is_in_debug_file) keys.push_back("debug " + cause.build_id);
  switch (cause.reach) {
    case Reach::classes: keys.push_back("classes " + archive_of(cause.path)); break;
    case Reach::package_code: keys.push_back("code " + package); break;
    case Reach::all_code: keys.emplace_back(cause.tool == "JDK" ? "all classes" : "all code"); break;
    case Reach::directory: keys.push_back(surroundings_of("directory", cause.path).at(1)); [[fallthrough]];
    case Reach::tool_output: keys.push_back(fmt::format("tool {} {}", cause.tool, package)); break;
    default: break;
  }
  return keys;
}

Keys keys_of_candidate(const Finding& effect) {
  static const Regex upload_changelog(R"(usr/share/doc/[^/]+/changelog\.Debian\.[a-z0-9-]+\.gz)");
  const std::string package = package_of(effect);
  Keys keys{"file " + effect.path.text()};
  if (!effect.build_id.empty()) keys.push_back((effect.is_in_debug_file ? "program " : "debug ") + effect.build_id);
  if (effect.is_in_code) keys.insert(keys.end(), {"all code", "code " + package});
  if (effect.path.text().ends_with(".class"))
    keys.insert(keys.end(), {"all classes", "classes " + archive_of(effect.path)});
  if (!effect.tool.empty()) keys.push_back(fmt::format("tool {} {}", effect.tool, package));
  if (effect.cause == Cause::missing_file && upload_changelog.matches(effect.path.steps().back()))
    keys.push_back(fmt::format("upload {}", effect.path.steps()[0]));
  std::ranges::move(surroundings_of("directory", effect.path), std::back_inserter(keys));
  return keys;
}

// Whether the two texts are equal, but for `word.first` in the one where the other has `word.second`.
bool differ_only_by(std::string_view a, std::string_view b, const WordChange& word) {
  const auto common = [](std::string_view x, std::string_view y) {
    return static_cast<size_t>(std::ranges::mismatch(x, y).in1 - x.begin());
  };
  const size_t lead = common(word.first, word.second);
  while (a != b) {
    const size_t at = common(a, b);
    if (at < lead) return false;
    const size_t start = at - lead;
    if (!a.substr(start).starts_with(word.first) || !b.substr(start).starts_with(word.second)) return false;
    // The version 1.2.10 is no part of the address 10.1.2.10.
    const std::string_view before = a.substr(0, start - (start > 0 && a[start - 1] == '.' ? 1 : 0));
    if (!before.empty() && is_digit(before.back())) return false;
    a.remove_prefix(start + word.first.size());
    b.remove_prefix(start + word.second.size());
  }
  return true;
}

class Linker {
 public:
  Linker(Findings& findings, const std::vector<ChangedFile>& changed_files) : findings_(findings) {
    for (const ChangedFile& file : changed_files) {
      sizes_.emplace(std::to_string(file.sizes[0]), std::to_string(file.sizes[1]));
      for (const WordChange& digest : file.digests)
        digests_.try_emplace(digest.first.substr(0, shortest_digest / 2), &digest, file.finding);
    }
    for (size_t i = 0; i < findings.size(); ++i) remember_words(i);
  }

  void link_repeated_words() {
    for (size_t i = 0; i < findings_.size(); ++i) {
      Finding& effect = findings_[i];
      const bool may_repeat =
          effect.cause == Cause::content || effect.cause == Cause::dependencies || effect.rule == "text.hex-id";
      const std::optional<size_t> cause = may_repeat ? source_of_words(effect) : std::nullopt;
      if (!cause || !link(i, *cause)) continue;
      effect.rule = "text.repeated-value";
      effect.needs_own_entry = !std::ranges::all_of(
          effect.words, [this](const WordChange& word) { return source_of_digest(word) || sizes_.contains(word); });
      effect.places = effect.words.size();
      effect.summary = effect.needs_own_entry ? "the text repeats the value that has changed"
                                              : "the text holds the digest of a file that differs";
      effect.certainty = Certainty::shown;
      inherits_cause_.push_back(i);
    }
  }

  void link_within_reach(const Findings& context) {
    Index index;
    // The context comes first, since a build's own record of its compiler is the best evidence there is.
    for (size_t i = 0; i < context.size(); ++i) {
      for (std::string& key : keys_within_reach(context[i])) index.try_emplace(std::move(key), findings_.size() + i);
    }
    for (size_t i = 0; i < findings_.size(); ++i) {
      for (std::string& key : keys_within_reach(findings_[i])) index.try_emplace(std::move(key), i);
    }
    const size_t count = findings_.size();
    findings_.insert(findings_.end(), context.begin(), context.end());
    for (size_t i = 0; i < count; ++i) {
      if (findings_[i].because || !is_open(findings_[i]) || !link_to_first(i, keys_of_candidate(findings_[i]), index))
        continue;
      findings_[i].certainty = Certainty::likely;
      if (findings_[i].follows != Follows::nothing) inherits_cause_.push_back(i);
    }
    drop_unused_from(count);
  }

  void link_consequences() {
    Index index;
    for (size_t i = 0; i < findings_.size(); ++i) {
      const Finding& cause = findings_[i];
      if (cause.follows != Follows::nothing) continue;
      index.try_emplace("file " + cause.path.text(), i);
      // dwz moves the strings of several debug files into one that they share.
      if (cause.rule == "elf.debug-path") index.try_emplace("debug path", i);
      for (std::string& key : surroundings_of("near", cause.path)) {
        if (!index.try_emplace(std::move(key), i).second) break;
      }
    }
    for (size_t i = 0; i < findings_.size(); ++i) {
      const Finding& effect = findings_[i];
      if (effect.because || effect.follows == Follows::nothing) continue;
      Keys keys = effect.follows == Follows::neighbors ? surroundings_of("near", effect.path)
                                                       : Keys{"file " + effect.path.text()};
      if (effect.rule == "elf.debug-info") keys.emplace_back("debug path");
      if (link_to_first(i, keys, index)) inherits_cause_.push_back(i);
    }
  }

  // An effect that has no cause of its own takes that of its root.
  void inherit_causes() {
    for (const size_t i : inherits_cause_) {
      size_t root = i;
      while (findings_[root].because) root = *findings_[root].because;
      findings_[i].cause = findings_[root].cause;
      findings_[i].fix.clear();
    }
  }

 private:
  using Index = std::unordered_map<std::string, size_t>;
  static constexpr size_t shortest_digest = 8;

  void remember_words(size_t i) {
    constexpr size_t most_versions = 64;
    const Finding& cause = findings_[i];
    for (const WordChange& word : cause.words) {
      if (cause.cause == Cause::version) {
        versions_in_[cause.path].emplace_back(word, i);
        // A short one, such as an rpm's release "1", could be any number in another file.
        if (std::min(word.first.size(), word.second.size()) >= 5 && versions_.size() < most_versions)
          versions_.try_emplace(word, i);
      } else if (cause.cause != Cause::content && cause.cause != Cause::dependencies && cause.rule != "text.hex-id" &&
                 cause.rule != "text.user") {  // A name such as "root" has many other uses.
        words_.try_emplace(word, i);
      }
    }
  }

  std::optional<size_t> source_of_digest(const WordChange& word) const {
    const auto& [a, b] = word;
    if (a.size() < shortest_digest || a.size() != b.size() || !std::ranges::all_of(a, is_hex_digit))
      return std::nullopt;
    const auto found = digests_.find(from_hex(a.substr(0, shortest_digest)));
    if (found == digests_.end()) return std::nullopt;
    const auto& [digest, finding] = found->second;
    const bool is_true = hex(digest->first).starts_with(lower(a)) && hex(digest->second).starts_with(lower(b));
    return is_true ? std::optional(finding) : std::nullopt;
  }

  std::optional<size_t> source_of(const WordChange& word, const Location& path) const {
    if (const std::optional<size_t> source = source_of_digest(word)) return source;
    if (const auto known = words_.find(word); known != words_.end()) return known->second;
    const auto matches = [&](const auto& version) { return differ_only_by(word.first, word.second, version.first); };
    if (const auto own = versions_in_.find(path); own != versions_in_.end()) {
      if (const auto found = std::ranges::find_if(own->second, matches); found != own->second.end())
        return found->second;
    }
    const auto found = std::ranges::find_if(versions_, matches);
    return found == versions_.end() ? std::nullopt : std::optional(found->second);
  }

  // A size counts only beside a digest, since any two numbers could happen to be the sizes of some file.
  std::optional<size_t> source_of_words(const Finding& effect) const {
    std::optional<size_t> first;
    for (const WordChange& word : effect.words) {
      const std::optional<size_t> source = source_of(word, effect.path);
      if (!source && !sizes_.contains(word)) return std::nullopt;
      if (!first) first = source;
    }
    return first;
  }

  // Refuses a link that would close a circle.
  bool link(size_t effect, size_t cause) {
    for (std::optional<size_t> at = cause; at; at = findings_[*at].because) {
      if (*at == effect) return false;
    }
    findings_[effect].because = cause;
    return true;
  }

  bool link_to_first(size_t effect, const Keys& keys, const Index& index) {
    return std::ranges::any_of(keys, [&](const std::string& key) {
      const auto found = index.find(key);
      return found != index.end() && link(effect, found->second);
    });
  }

  void drop_unused_from(size_t start) {
    std::map<size_t, size_t> new_index;
    Findings used;
    for (Finding& finding : std::span(findings_).first(start)) {
      if (finding.because.value_or(0) < start) continue;
      const auto [entry, is_new] = new_index.try_emplace(*finding.because, start + used.size());
      if (is_new) used.push_back(findings_[*finding.because]);
      finding.because = entry->second;
    }
    findings_.erase(findings_.begin() + static_cast<std::ptrdiff_t>(start), findings_.end());
    std::ranges::move(used, std::back_inserter(findings_));
  }

  Findings& findings_;
  std::unordered_map<std::string, std::pair<const WordChange*, size_t>> digests_;  // by the first bytes in A
  std::set<WordChange> sizes_;
  std::map<WordChange, size_t> words_;
  std::map<WordChange, size_t> versions_;
  std::map<Location, std::vector<std::pair<WordChange, size_t>>> versions_in_;
  std::vector<size_t> inherits_cause_;
};

}  // namespace

void link_effects(Findings& findings, const std::vector<ChangedFile>& changed_files, const Findings& context) {
  Linker linker(findings, changed_files);
  linker.link_repeated_words();
  linker.link_within_reach(context);
  linker.link_consequences();
  linker.inherit_causes();
}

}  // namespace canon
