// Finding digests in files of any layout, and reading the checksum files that sha256sum and its kin write.
#pragma once

#include "support/digest.h"

namespace canon::digest_list {

// A piece of text that has the length and the alphabet of a digest.
struct Token {
  Hash hash;
  std::string value;         // the raw bytes
  std::string_view written;  // It points into the text.
};

// Whether a file that starts so is in UTF-16. canon finds the digests in such a file, but does not rewrite them.
bool is_utf16(std::string_view head);

// The usual algorithm whose digests have this many bytes.
std::optional<Hash> hash_of_size(size_t size);

// Finds hex digests, base64 digests with padding, and base64 digests behind a label such as "sha256=" or "sha512-".
void for_each_token(std::string_view text, const std::function<void(const Token&)>& visit);
// Another digest of the same algorithm, spelled as the token is. It has the token's length.
std::string spell_like(const Token& token, std::string_view value);

// Cuts a file into pieces of about a megabyte, between lines where it can and never inside a digest.
void for_each_window(const Blob& file, const std::function<void(std::string&)>& visit);

struct Line {
  std::string digest;  // in hex, of any length
  std::string name;    // empty when the digest stands alone
};

// Reads "DIGEST  NAME", "SHA256 (NAME) = DIGEST" or a digest alone.
std::optional<Line> parse_line(std::string_view line);
// The lines of a checksum file, which holds nothing else but comments. Empty for any other file.
std::vector<Line> parse_checksum_file(std::string_view name, const Blob& content);

// The pieces of a text that may be file names.
std::vector<std::string_view> words_of(std::string_view text);

}  // namespace canon::digest_list
