// Dates that a generator has written as text. Their length depends on the day and the zone, so they are replaced whole.
#pragma once

#include "normalizers/engine/policy.h"

namespace canon {

// Formats for strftime.
inline constexpr const char* iso_day = "%Y-%m-%d";
inline constexpr const char* iso_time = "%Y-%m-%dT%H:%M:%SZ";
inline constexpr const char* pdf_time = "D:%Y%m%d%H%M%SZ";
inline constexpr const char* tex_time = "%Y.%m.%d:%H%M";
inline constexpr const char* c_time = "%a %b %e %H:%M:%S %Y";

// The comment that TeX puts in a DVI file, for RE2. dvips and dvipdfmx copy it.
inline constexpr std::string_view tex_comment = R"( *\w*TeX output (\d{4}\.\d\d\.\d\d:\d{4}))";

// The epoch in `format`. None when the text as a whole is no date, or when the clock keeps that date.
std::optional<std::string> restamp(std::string_view date, const char* format, const Clock& clock);

}  // namespace canon
