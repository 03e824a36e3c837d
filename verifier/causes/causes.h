// Small rules that each name one cause, with evidence and a fix. None guesses: without evidence the cause is content.
#pragma once

#include "verifier/model/report.h"

namespace canon {

// A field or member that differs. `declined` is why the pass for it did not run, if that is known.
Finding explain_field(const FieldDifference& difference, const Notice* declined);

// Two files that differ. `regions` is called only for binary data.
Finding explain_content(const Blob& a, const Blob& b, const std::function<std::vector<Region>()>& regions);

// The first ranges that differ, with the region of A that each lies in.
Finding explain_bytes(const Blob& a, const Blob& b, const std::vector<Region>& regions);
bool is_text(const Blob& content);
Finding explain_text(const Blob& a, const Blob& b);
// Throws Malformed when either cannot be read.
Finding explain_elf(const Blob& a, const Blob& b);

// The usual remedy for a cause.
std::string usual_fix(Cause cause);

}  // namespace canon
