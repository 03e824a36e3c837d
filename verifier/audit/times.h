// Whether a date in a file is the time of the build.
#pragma once

#include "verifier/audit/origin.h"
#include "verifier/detect/values.h"

namespace canon {

// Patterns, of which each spelling of a time in the period matches one.
std::vector<std::string> time_needles(const Period& period);

// A pattern for the days of the build, in spellings that could be a version if they were any other day. May be empty.
std::string unusual_dates(const BuildOrigin& origin);

// `value` is a date, a year or a Unix time. It is false for one that may just as well come from the source's own date.
bool is_build_time(const Value& value, const BuildOrigin& origin);

}  // namespace canon
