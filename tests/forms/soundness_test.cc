// The first law, byte by byte: a change to any byte of a corpus file makes it different, unless claims.txt says which
// pass discards that byte.
#include <fmt/ranges.h>

#include "formats/archive/tar/header.h"
#include "support/os/file.h"
#include "support/text/text.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

#ifdef CANON_SANITIZED
constexpr size_t stride = 251;  // The sanitizers make each try some thirty times as slow.
#else
constexpr size_t stride = 1;
#endif

// A changed byte in compressed data only breaks a CRC, and never reaches the parsers inside.
std::string stored_bytes(const std::string& name) {
  const Policy unpacking = make_policy(
      Profile::compare,
      {"deb.encoding", "rpm.encoding", "gzip.encoding", "xz.encoding", "zstd.encoding", "bzip2.encoding"}, {"*"}, 1);
  return normalized(read_file(source_path("tests/forms/corpus/" + name)), name, unpacking).output.str();
}

// For the same reason a tar header gets a new checksum.
Blob flipped(std::string bytes, size_t at) {
  constexpr size_t checksum_offset = 148;
  const size_t block = at - at % tar::block_size;
  const bool is_header =
      block + tar::block_size <= bytes.size() && tar::has_valid_checksum(bytes.substr(block, tar::block_size));
  bytes[at] ^= 1;
  if (is_header && (at < block + checksum_offset || at >= block + checksum_offset + 8)) {
    const u64 sum = std::stoul(bytes.substr(block + checksum_offset, 8), nullptr, 8) + ((bytes[at] & 1) != 0 ? 1 : -1);
    bytes.replace(block + checksum_offset, 7, fmt::format("{:06o}{}", sum, '\0'));
  }
  return Blob(std::move(bytes));
}

// Each line of claims.txt is a file, passes, and ranges of offsets.
std::map<size_t, std::string> claims_of(std::string_view name) {
  const std::string list = contents(source_path("tests/forms/claims.txt"));
  std::map<size_t, std::string> claims;
  for (std::string_view line : split(list, '\n')) {
    if (take_until(line, ' ') != name) continue;
    const std::string_view passes = take_until(line, ' ');
    for (std::string_view range : split(line, ' ')) {
      const u64 first = parse_number(take_until(range, '-')).value();
      for (u64 at = first; at <= parse_number(range).value_or(first); ++at) claims[at] = passes;
    }
  }
  return claims;
}

class EachByte : public testing::TestWithParam<TreeEntry> {};

TEST_P(EachByte, CountsUnlessAPassClaimsIt) {
  const std::string name = GetParam().name;
  const std::string bytes = stored_bytes(name);
  const std::map<size_t, std::string> claims = claims_of(name);
  const Policy policy = make_policy(Profile::compare);
  const Blob original = normalized(Blob(bytes), name, policy).output;
  std::vector<size_t> unclaimed;
  std::set<std::string> confirmed;
  const size_t step = bytes.size() > 64 * kib ? 13 * stride : stride;  // The work grows with the square of the size.
  for (size_t at = 0; at < bytes.size(); at += step) {
    if (normalized(flipped(bytes, at), name, policy).output != original) continue;
    const auto claim = claims.find(at);
    if (claim == claims.end()) {
      unclaimed.push_back(at);
    } else if (confirmed.insert(claim->second).second) {
      const std::vector<std::string_view> passes = split(claim->second, ',');
      const Policy without = make_policy(Profile::compare, {}, {passes.begin(), passes.end()});
      EXPECT_FALSE(normalized(flipped(bytes, at), name, without).output ==
                   normalized(Blob(bytes), name, without).output)
          << claim->second << " is not what discards byte " << at;
    }
  }
  EXPECT_THAT(unclaimed, testing::IsEmpty()) << fmt::format("{}", fmt::join(unclaimed, " "));
}

INSTANTIATE_TEST_SUITE_P(Corpus, EachByte, testing::ValuesIn(list_directory(source_path("tests/forms/corpus"))),
                         [](const auto& info) {
                           return replace_all(replace_all(info.param.name, "-", "_"), ".", "_");
                         });

}  // namespace
}  // namespace canon::test
