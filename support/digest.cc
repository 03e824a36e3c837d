#include "support/digest.h"

#include <fmt/core.h>
#include <libdeflate.h>
#include <openssl/evp.h>

#include <array>

#include "support/text/text.h"

namespace canon {
namespace {

constexpr std::array hash_names{"md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha3-256"};

const EVP_MD* algorithm(Hash hash) {
  // "-fips": these digests guard against accidents, so MD5 must work on hosts that ban it for security.
  static const auto algorithms = [] {
    std::array<const EVP_MD*, hash_names.size()> all{};
    std::ranges::transform(hash_names, all.begin(),
                           [](const char* name) { return EVP_MD_fetch(nullptr, name, "-fips"); });
    return all;
  }();
  return algorithms.at(static_cast<size_t>(hash));
}

}  // namespace

std::string digest(Hash hash, const Blob& content) {
  const auto check = [hash](int result) {
    if (result != 1) throw Failure(fmt::format("OpenSSL cannot compute {}", hash_names.at(static_cast<size_t>(hash))));
  };
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  check(EVP_DigestInit_ex(state.get(), algorithm(hash), nullptr));
  content.stream([&](std::string_view chunk) { check(EVP_DigestUpdate(state.get(), chunk.data(), chunk.size())); });
  std::array<unsigned char, EVP_MAX_MD_SIZE> result{};
  unsigned size = 0;
  check(EVP_DigestFinal_ex(state.get(), result.data(), &size));
  return {result.begin(), result.begin() + size};
}

size_t digest_size(Hash hash) {
  return std::array<size_t, 7>{16, 20, 28, 32, 48, 64, 32}.at(static_cast<size_t>(hash));
}

std::string sha256_hex(const Blob& content) { return hex(digest(Hash::sha256, content)); }

std::optional<Hash> hash_named(std::string_view name) {
  const auto* found = std::ranges::find(hash_names, lower(name));
  if (found == hash_names.end()) return std::nullopt;
  return static_cast<Hash>(found - hash_names.begin());
}

u32 crc32_of(std::string_view bytes, u32 previous) {
  return bytes.empty() ? previous : libdeflate_crc32(previous, bytes.data(), bytes.size());
}

u32 crc32_of(const Blob& content) {
  u32 crc = 0;
  content.stream([&](std::string_view chunk) { crc = crc32_of(chunk, crc); });
  return crc;
}

std::string fingerprint(const Blob& content) {
  return content.empty() ? "" : fmt::format("{}, CRC {:08x}", counted(content.size(), "byte"), crc32_of(content));
}

std::string base64url(std::string_view bytes) {
  const std::vector<unsigned char> input(bytes.begin(), bytes.end());
  std::vector<unsigned char> output(input.size() / 3 * 4 + 5);
  const int size = EVP_EncodeBlock(output.data(), input.data(), static_cast<int>(input.size()));
  std::string text(output.begin(), output.begin() + size);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string from_base64(std::string_view digits) {
  std::vector<unsigned char> input(digits.begin(), digits.end());
  std::ranges::replace(input, '-', '+');
  std::ranges::replace(input, '_', '/');
  input.resize(round_up(input.size(), 4), 'A');
  std::vector<unsigned char> output(input.size());
  EVP_DecodeBlock(output.data(), input.data(), static_cast<int>(input.size()));
  output.resize(digits.size() * 3 / 4);
  return {output.begin(), output.end()};
}

}  // namespace canon
