// Recognizes the tool that wrote a file, by the table in tools.toml.
#pragma once

#include "support/bytes/blob.h"
#include "verifier/model/finding.h"

namespace canon {

// Names the tool in each finding that a row of the table matches, and gives the finding that tool's own fix.
void name_tools(Findings& findings, std::string_view name, const Blob& content);

}  // namespace canon
