#include <fmt/core.h>
#include <lzma.h>

#include <algorithm>
#include <cstdlib>

#include "formats/codecs/codecs.h"
#include "support/digest.h"
#include "support/os/memory.h"
#include "support/os/parallel.h"
#include "support/text/text.h"

namespace canon::codecs {
namespace {

using Stream = Scoped<lzma_stream, lzma_end>;

// As LZMA2 writes a dictionary's size. Uncompressed chunks use no dictionary, so canon uses the size to mark the kind
// of stream.
constexpr char dictionary_64_kib = 8;
constexpr char dictionary_96_kib = 9;

// LZMA jumps about in its dictionary and tables. A small input touches too little of them for huge pages to pay.
void choose_allocator(lzma_stream& stream, const Blob& input) {
  static constexpr lzma_allocator with_huge_pages{[](void*, size_t count, size_t size) {
                                                    void* memory = std::malloc(count * size);
                                                    prefer_huge_pages(memory, count * size);
                                                    return memory;
                                                  },
                                                  nullptr, nullptr};
  if (input.size() >= mib) stream.allocator = &with_huge_pages;
}

void check_start(lzma_ret result) {
  if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
  if (result != LZMA_OK) throw Failure("liblzma refused its settings");
}

Progress advance(lzma_stream& stream, const CodecStep& step) {
  stream.next_in = step.input.data();
  stream.avail_in = step.input.size();
  stream.next_out = step.output.data();
  stream.avail_out = step.output.size();
  const lzma_ret result = lzma_code(&stream, step.input_ends ? LZMA_FINISH : LZMA_RUN);
  if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
  if (result == LZMA_MEMLIMIT_ERROR) {
    throw Unsupported(fmt::format("the compression dictionary needs more than the {} of memory that its reader allows",
                                  human_size(lzma_memlimit_get(&stream))));
  }
  if (result == LZMA_OPTIONS_ERROR) throw Unsupported("the xz stream uses an unknown filter");
  require(result == LZMA_OK || result == LZMA_STREAM_END || result == LZMA_BUF_ERROR, "the xz data is corrupt");
  return {stream.avail_in, stream.avail_out, result == LZMA_STREAM_END};
}

lzma_options_lzma preset(int level) {
  lzma_options_lzma options{};  // NOLINT(*-invalid-enum-default-initialization): the preset sets them.
  lzma_lzma_preset(&options, static_cast<u32>(std::clamp(level, 0, 9)));
  return options;
}

void append_varint(std::string& bytes, u64 value) {
  for (; value >= 0x80; value >>= 7U) append<u8>(bytes, value | 0x80U);
  append<u8>(bytes, value);
}

std::string with_crc(std::string bytes) {
  append<u32>(bytes, crc32_of(bytes));
  return bytes;
}

std::string check_value(const Blob& content, XzCheck check) {
  std::string value;
  if (check == XzCheck::sha256) value = digest(Hash::sha256, content);
  if (check == XzCheck::crc32) append<u32>(value, crc32_of(content));
  if (check == XzCheck::crc64) {
    u64 crc = 0;
    content.stream([&](std::string_view bytes) {
      crc = lzma_crc64(reinterpret_cast<const u8*>(bytes.data()), bytes.size(), crc);
    });
    append<u64>(value, crc);
  }
  return value;
}

// One block of uncompressed LZMA2 chunks.
Blob store_block(const Blob& content, XzCheck check, char dictionary) {
  using namespace std::string_literals;
  const std::string flags{'\0', static_cast<char>(check)};
  BlobBuilder out;
  out.append(
      "\xFD"
      "7zXZ\0"s +
      with_crc(flags));
  std::string index = "\0"s;
  append_varint(index, content.empty() ? 0 : 1);
  if (!content.empty()) {
    const u64 block_start = out.size();
    out.append(with_crc("\x02\x00\x21\x01"s + dictionary + "\0\0\0"s));
    append_framed(out, content, 64 * kib, [](u64 size, bool is_first, bool) {
      std::string header(1, is_first ? '\1' : '\2');
      append<u16>(header, size - 1, big);
      return header;
    });
    out.append("\0"s);
    const std::string value = check_value(content, check);
    append_varint(index, out.size() - block_start + value.size());
    append_varint(index, content.size());
    out.pad_to(4);
    out.append(value);
  }
  index.append(padding_to(index.size(), 4), '\0');
  std::string footer;
  append<u32>(footer, index.size() / 4);
  footer += flags;
  out.append(with_crc(index));
  out.append(with_crc(footer).substr(footer.size()) + footer + "YZ");
  return out.finish();
}

}  // namespace

Decoded decode_xz(const Blob& input, SizeBudget& budget, u64 memory_limit) {
  Stream stream;
  choose_allocator(stream, input);
  check_start(lzma_stream_decoder(&stream, memory_limit, 0));
  return run_codec(input, budget, [&](const CodecStep& step) { return advance(stream, step); });
}

// The threaded encoder gives the same bytes at any thread count, and is what dpkg-deb uses.
Blob encode_xz(const Blob& content, int level, bool extreme, XzCheck check) {
  const u64 block_size = std::max(3 * u64{preset(level).dict_size}, mib);
  const BorrowedThreads threads(content.size() / block_size + 1);
  lzma_mt options{};
  options.threads = threads.count();
  options.preset = static_cast<u32>(std::clamp(level, 0, 9)) | (extreme ? LZMA_PRESET_EXTREME : 0);
  options.check = static_cast<lzma_check>(check);
  Stream stream;
  choose_allocator(stream, content);
  check_start(lzma_stream_encoder_mt(&stream, &options));
  return run_codec(content, [&](const CodecStep& step) { return advance(stream, step); });
}

Blob encode_small_xz(const Blob& content, int level, u32 dictionary_size) {
  lzma_options_lzma options = preset(level);
  options.dict_size = dictionary_size;
  const std::array<lzma_filter, 2> filters{{{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, nullptr}}};
  Stream stream;
  check_start(lzma_stream_encoder(&stream, filters.data(), LZMA_CHECK_CRC32));
  return run_codec(content, [&](const CodecStep& step) { return advance(stream, step); });
}

Blob store_xz(const Blob& content, XzCheck check) { return store_block(content, check, dictionary_96_kib); }
Blob store_xz_as_form_1(const Blob& content) { return store_block(content, XzCheck::none, dictionary_64_kib); }

Decoded decode_lzma(const Blob& input, SizeBudget& budget, u64 memory_limit) {
  Stream stream;
  check_start(lzma_alone_decoder(&stream, memory_limit));
  return run_codec(input, budget, [&](const CodecStep& step) { return advance(stream, step); });
}

Blob encode_lzma(const Blob& content, int level) {
  const lzma_options_lzma options = preset(level);
  Stream stream;
  check_start(lzma_alone_encoder(&stream, &options));
  return run_codec(content, [&](const CodecStep& step) { return advance(stream, step); });
}

std::string xz_version() { return std::string("xz ") + lzma_version_string(); }

}  // namespace canon::codecs
