// One way in which one file differs. Strings hold raw bytes from artifacts; each writer of a report escapes them.
#pragma once

#include "support/location.h"
#include "verifier/model/cause.h"

namespace canon {

struct Evidence {
  enum class Kind : u8 { note, a, b, removed, added, place };  // A place is a heading such as "@@ -1,1 +1,1 @@".
  Kind kind;
  std::string text;

  // With its label, such as "A: " or "+".
  std::string line() const;
};

// `shown` means that the finding accounts for each byte that it is about. Only then may a baseline accept it.
enum class Certainty : u8 { shown, likely };

// Which unexplained differences are likely effects of a finding. Each value from `file` on includes the file itself.
enum class Reach : u8 {
  nothing,
  file,
  classes,       // the Java classes in the same archive
  package_code,  // machine code from the same source package, where that does not name its own compiler
  all_code,      // the same in all packages, or all classes if the tool is the JDK
  tool_output,   // files from the same source package that the same tool wrote
  directory,     // those, and all that lies in or below the file's directory
};

// Whether a finding is a root cause only as long as nothing else is found.
enum class Follows : u8 {
  nothing,
  own_file,   // any other finding in its file, as shifted offsets do
  neighbors,  // any finding in the nearest archive or directory that has one, as a list of checksums does
};

// What makes a finding show, as `canon rebuild` has found by varying the builds.
struct Trigger {
  enum class Kind : u8 {
    any,         // Each of the variations is enough.
    all,         // It takes them all.
    chance,      // Two builds under equal conditions show it.
    unclear,     // It comes and goes, in no pattern that variations explain.
    unfinished,  // The variations are only those that the builds so far have not ruled out.
  };
  Kind kind;
  std::vector<std::string> variations;
};

// A word that is spelled one way in A and another in B.
using WordChange = std::pair<std::string, std::string>;

struct Finding {
  std::string rule;  // stable across releases, unlike the wording
  Cause cause;
  std::string summary;
  std::string fix;
  std::string subject;  // where in the file, in words that stay the same from one build to the next
  std::string tool;
  std::vector<Evidence> evidence;
  Certainty certainty = Certainty::shown;
  u64 places = 1;  // how many places with this subject differ
  // Findings of one rule, cause and fix share an entry in a report if this is equal. Without it, their summary and
  // evidence have to be equal.
  std::optional<std::string> group;

  // These tell link_effects how findings depend on one another.
  Reach reach = Reach::nothing;
  Follows follows = Follows::nothing;
  // For a cause, the values that other files may repeat. For unexplained text, all that changed, or else none.
  std::vector<WordChange> words;
  std::optional<WordChange> debug_paths;  // one path of the debug info, as each build has it
  std::string source_package;
  std::string build_id;           // in A, of an ELF file
  bool is_in_debug_file = false;  // a separate one
  bool is_in_code = false;        // It lies in machine code that does not name its compiler.
  bool is_metadata = false;       // It is about a name, a field or an order in an archive, not about a file's bytes.

  // These are set when the finding joins a report.
  Location path;
  std::optional<size_t> because;  // the index of the finding that it follows from
  bool needs_own_entry = false;   // A baseline does not accept it along with its cause.
  bool is_accepted = false;
  std::optional<Trigger> trigger;

  Finding(std::string_view rule_id, Cause why, std::string what)
      : rule(rule_id), cause(why), summary(std::move(what)), fix(usual_fix(why)) {}

  void note(std::string text) { evidence.push_back({Evidence::Kind::note, std::move(text)}); }
  void sides(std::string a, std::string b);
  // Adds both as evidence, cut down to where they differ.
  void excerpts(std::string_view a, std::string_view b);
};

using Findings = std::vector<Finding>;

// A likely effect of whatever else differs in the file.
Finding consequence(std::string_view rule, std::string summary);

// About one line of `text`, around the first place at which it differs from `other`.
std::string excerpt(std::string_view text, std::string_view other);
// "a, b, c, and 7 more", in about one line.
std::string some_of(const std::vector<std::string>& names, size_t total, size_t width = 110);

}  // namespace canon
