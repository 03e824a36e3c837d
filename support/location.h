// Where a file lies: a path on disk, and then the name of a member for each archive on the way down.
//
// As text, "!" separates the archives: dist/p.deb!usr/lib/x.a!y.o. A name may hold a "!" itself, so that text is only
// for people and for JSON, and is never split again.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace canon {

class Location {
 public:
  Location() = default;
  // A file or directory that the user named. Patterns see only what lies inside an operand.
  explicit Location(std::string operand) : text_(std::move(operand)), operand_size_(text_.size()) {}

  // A path below this directory.
  Location below(std::string_view path) const;
  // A member of this archive. The content of a compressed stream has no name, and shares the stream's location.
  Location member(std::string_view name) const;
  // The same members, in the file at `file` in place of this location's own file on disk.
  Location moved_to(const Location& file) const;

  const std::string& text() const { return text_; }
  // The path on disk, and then each member's name.
  std::vector<std::string_view> steps() const;
  std::string_view operand() const { return std::string_view(text_).substr(0, operand_size_); }
  // The text after the operand, starting from each directory or archive on the way. The longest comes first.
  std::vector<std::string_view> suffixes() const;

  bool operator==(const Location& other) const { return text_ == other.text_ && members_ == other.members_; }
  bool operator<(const Location& other) const;

 private:
  std::string text_;
  size_t operand_size_ = 0;
  std::vector<size_t> members_;  // where each member's name starts in the text
};

// A glob that picks files by their location, as --exclude does.
//
// It matches a path from any directory or archive on, and all below a directory that it matches. "*" also matches "/"
// and "!". The operand's own name is never enough for a match, but a pattern may start with it: "dist/x" finds x in
// the operand "dist".
class PathPattern {
 public:
  explicit PathPattern(std::string_view glob);

  const std::string& as_given() const { return as_given_; }
  bool matches(const Location& location) const;
  // Whether this pattern, or a copy or a part of it, has matched anything so far.
  bool has_matched() const { return *has_matched_; }
  // What is left of this pattern after each beginning that names `operand`. Each matches only from an operand's top.
  std::vector<PathPattern> inside(std::string_view operand) const;

 private:
  std::string as_given_;
  std::string glob_;
  bool from_top_only_ = false;
  std::shared_ptr<std::atomic<bool>> has_matched_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace canon
