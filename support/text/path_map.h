// What --map-path says: directories, and what to call them instead.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace canon {

class PathMap {
 public:
  // Takes "OLD" or "OLD=NEW". Throws Failure.
  void add(std::string_view argument);
  bool empty() const { return directories_.empty(); }
  // As "OLD=NEW", sorted.
  std::vector<std::string> arguments() const;

  // The path with its longest old directory replaced. Only whole components match.
  std::string apply(std::string_view path) const;
  // Clang names a type without a name by its place, as in "(lambda at /src/a.cc:3:4)".
  std::string apply_in_type_name(std::string_view name) const;
  // False if neither of the two would change the text, whatever the map holds.
  static bool may_change(std::string_view text);
  // The path from the last new directory on that is relative. A reader joins such a path to the unit's directory.
  std::string_view from_relative_directory(std::string_view path) const;
  // Whether the path lies in an old directory or in a new one.
  bool concerns(std::string_view path) const;

 private:
  std::map<std::string, std::string> directories_;  // without slashes at the end, so the root is empty
};

}  // namespace canon
