// Wording that the forms of a report share. The results still need escaping.
#pragma once

#include <span>

#include "verifier/model/entries.h"

namespace canon {

// What follows the verdict, such as "1 cause in 4 of 4 packages".
std::string headline(const Report& report);
std::vector<Verdict> possible_verdicts(const Report& report);
// "3 identical, 1 equivalent, 0 different, 0 missing"
std::string tally(const Report& report);
// "usr/lib/x.a in outer.deb"
std::string spoken_path(const Location& path);
// The first path, and how many more there are.
std::string places(const std::vector<Location>& paths);
// The entries, in runs of one cause.
std::vector<std::span<const Entry>> by_cause(const std::vector<Entry>& entries);
// The summary, with the tool.
std::string summary_of(const Finding& finding);
// Such as "likely effect: 2 functions changed in .text (prog, and 3 more)". The place is left out if it is the cause's.
std::string effect_line(const FindingGroup& effect, const Entry& cause);
// What a baseline has accepted, and which of its entries matched nothing.
std::vector<std::string> baseline_lines(const Report& report, size_t most_unused);
// Such as "host or umask". Empty outside of `canon rebuild`.
std::string trigger_text(const Finding& finding);
// Each trigger with its files, and how the builds were varied; or what an audit has looked for, and could not open.
std::vector<std::string> method_lines(const Report& report, size_t most_unopened);
std::vector<std::string_view> remarks(const Report& report);

// Printable, and safe in XML and HTML, in text and in attributes.
std::string escape_markup(std::string_view text);

}  // namespace canon
