// The numbers that the zip reader and writer share.
#pragma once

#include "support/bytes/bytes.h"

namespace canon::zip {

inline constexpr std::string_view local_magic = "PK\3\4";
inline constexpr std::string_view central_magic = "PK\1\2";
inline constexpr std::string_view end_magic = "PK\5\6";
inline constexpr std::string_view end64_magic = "PK\6\6";
inline constexpr std::string_view locator_magic = "PK\6\7";
inline constexpr std::string_view descriptor_magic = "PK\7\b";

inline constexpr u64 local_size = 30;
inline constexpr u64 central_size = 46;
inline constexpr u64 end_size = 22;
inline constexpr u64 end64_size = 56;
inline constexpr u64 locator_size = 20;

inline constexpr u16 descriptor_flag = 8;
inline constexpr u16 zip64_id = 1;
inline constexpr u16 alignment_id = 0xD935;

}  // namespace canon::zip
