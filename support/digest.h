#pragma once

#include "support/bytes/blob.h"

namespace canon {

enum class Hash : u8 { md5, sha1, sha224, sha256, sha384, sha512, sha3_256 };

// Raw bytes; hex() or base64() make text of them.
std::string digest(Hash hash, const Blob& content);
size_t digest_size(Hash hash);
std::string sha256_hex(const Blob& content);
// "md5", "sha256" and so on, in either case.
std::optional<Hash> hash_named(std::string_view name);

u32 crc32_of(std::string_view bytes, u32 previous = 0);
u32 crc32_of(const Blob& content);
// A short stand-in for bytes in a report, such as "12 bytes, CRC 0a1b2c3d". Empty for no bytes.
std::string fingerprint(const Blob& content);

// The URL-safe alphabet without padding, as Python's RECORD files use it.
std::string base64url(std::string_view bytes);
// It takes either alphabet, without padding.
std::string from_base64(std::string_view digits);

}  // namespace canon
