// Binary data of any format, such as wasm, Mach-O, PE, a Java class or a pyc file.
#pragma once

#include "support/bytes/blob.h"
#include "verifier/model/finding.h"

namespace canon {

// A format without offsets only ever stores a string's length right in front of it.
enum class Offsets : u8 { possible, none };

// `regions` name the parts of A in a hex dump.
Findings explain_binary(const Blob& a, const Blob& b, Offsets offsets, const std::vector<Region>& regions = {});

}  // namespace canon
