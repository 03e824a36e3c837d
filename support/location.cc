#include "support/location.h"

#include <fnmatch.h>

#include <algorithm>
#include <tuple>

#include "support/text/path.h"

namespace canon {
namespace {

// Whether the glob matches the last components of the path.
bool matches_end(const std::string& glob, std::string_view path) {
  const std::string clean = clean_path(path);
  for (size_t start = 0;; ++start) {
    if (::fnmatch(glob.c_str(), &clean[start], FNM_PATHNAME) == 0) return true;
    start = clean.find('/', start);
    if (start == std::string::npos) return false;
  }
}

}  // namespace

Location Location::below(std::string_view path) const {
  Location inner = *this;
  inner.text_ = join_path(text_, path);
  return inner;
}

Location Location::member(std::string_view name) const {
  Location inner = *this;
  if (name.empty()) return inner;
  inner.members_.push_back(text_.size() + 1);
  inner.text_.append("!").append(name);
  return inner;
}

Location Location::moved_to(const Location& file) const {
  Location moved = file;
  const std::vector<std::string_view> names = steps();
  for (size_t i = 1; i < names.size(); ++i) moved = moved.member(names[i]);
  return moved;
}

std::vector<std::string_view> Location::steps() const {
  const std::string_view text = text_;
  std::vector<std::string_view> names;
  names.reserve(members_.size() + 1);
  size_t start = 0;
  for (const size_t next : members_) {
    names.push_back(text.substr(start, next - 1 - start));
    start = next;
  }
  names.push_back(text.substr(start));
  return names;
}

std::vector<std::string_view> Location::suffixes() const {
  std::vector<std::string_view> found;
  for (size_t at = operand_size_; at < text_.size(); ++at) {
    if (at == 0 || text_[at - 1] == '/' || std::ranges::binary_search(members_, at))
      found.push_back(std::string_view(text_).substr(at));
  }
  return found;
}

bool Location::operator<(const Location& other) const {
  return std::tie(text_, members_) < std::tie(other.text_, other.members_);
}

PathPattern::PathPattern(std::string_view glob) : as_given_(glob) {
  while (glob.starts_with("./") || glob.starts_with('/')) glob.remove_prefix(glob.find('/') + 1);
  while (glob.ends_with('/')) glob.remove_suffix(1);
  if (glob.starts_with("*/")) glob.remove_prefix(2);  // "*/x" also matches an x at the top.
  glob_ = glob;
}

bool PathPattern::matches(const Location& location) const {
  for (const std::string_view path : location.suffixes()) {
    if (has_component(path, "..")) return false;  // Such a member is unpacked outside the directories that it names.
    if (::fnmatch(glob_.c_str(), std::string(path).c_str(), FNM_LEADING_DIR) == 0) {
      *has_matched_ = true;
      return true;
    }
    if (from_top_only_) return false;
  }
  return std::ranges::any_of(inside(location.operand()),
                             [&](const PathPattern& rest) { return rest.matches(location); });
}

std::vector<PathPattern> PathPattern::inside(std::string_view operand) const {
  std::vector<PathPattern> patterns;
  if (from_top_only_ || operand.empty()) return patterns;
  for (size_t at = glob_.find_first_of("/!"); at != std::string::npos; at = glob_.find_first_of("/!", at + 1)) {
    if (!matches_end(glob_.substr(0, at), operand)) continue;
    PathPattern& rest = patterns.emplace_back(*this);
    rest.glob_.erase(0, at + 1);
    rest.from_top_only_ = true;
  }
  return patterns;
}

}  // namespace canon
