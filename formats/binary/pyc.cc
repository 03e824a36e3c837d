#include "formats/binary/pyc.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::pyc {
namespace {

constexpr size_t most_objects = 1'000'000;

// A code object is some numbers, eight objects, its first line's number, and its line and exception tables.
struct Version {
  u16 first_magic;
  u16 last_magic;
  u8 header_size;
  u8 leading_numbers;
  u8 file_name_index;
  u8 tables;
};

constexpr auto versions = std::to_array<Version>({
    {3360, 3379, 12, 5, 6, 1},  // 3.6
    {3392, 3401, 16, 5, 6, 1},  // 3.7
    {3410, 3439, 16, 6, 6, 1},  // 3.8 to 3.10
    {3495, 3627, 16, 5, 5, 2},  // 3.11 to 3.14
    {3650, 3666, 16, 5, 5, 2},  // 3.15
});

const Version* find_version(u16 magic) {
  const auto* found = std::ranges::find_if(
      versions, [&](const Version& one) { return one.first_magic <= magic && magic <= one.last_magic; });
  return found == versions.end() ? nullptr : found;
}

class Parser {
 public:
  Parser(Module& module, const Version& version, bool limits_objects)
      : module_(module),
        version_(version),
        cursor_(module.bytes, "a marshalled object"),
        limits_objects_(limits_objects) {
    constexpr size_t usual_object_size = 16;
    cursor_.take(version.header_size);
    module.objects.reserve(std::min(module.bytes.size() / usual_object_size, most_objects));
  }

  // Returns the object's type.
  char read_object(unsigned depth = 0, bool is_file_name = false) {
    constexpr unsigned deepest = 2000;  // as in Python
    require(depth < deepest, "the bytecode is nested too deeply");
    const auto offset = static_cast<u32>(cursor_.position());
    const auto byte = cursor_.next<u8>();
    const char type = type_of(byte);
    if ((byte & numbered_flag) != 0)
      (contains("0NFTS.r", type) ? module_.idle_flags : module_.numbered).push_back(offset);
    const size_t index = module_.objects.size();
    if (limits_objects_ && index == most_objects)
      throw Unsupported("the bytecode holds more than a million objects, which is canon's limit");
    module_.objects.push_back({offset, offset + 5, is_file_name});
    if (type == 'r') {
      module_.references.push_back({offset, cursor_.next<u32>(), is_file_name});
      require(module_.references.back().number < module_.numbered.size(), "the bytecode refers to a missing object");
      return type;
    }
    if (is_file_name && contains(string_types, type)) module_.file_names.push_back(offset);
    read_body(type, depth + 1);
    module_.objects[index].end = static_cast<u32>(cursor_.position());
    return type;
  }

 private:
  void read_objects(u64 count, unsigned depth) {
    for (u64 i = 0; i < count; ++i) read_object(depth);
  }

  void read_code(unsigned depth) {
    cursor_.take(u64{4} * version_.leading_numbers);
    for (u8 i = 0; i < 8; ++i) read_object(depth, i == version_.file_name_index);
    cursor_.take(4);
    read_objects(version_.tables, depth);
  }

  void read_body(char type, unsigned depth) {
    const auto skip = [this](u64 size) { cursor_.take(size); };
    switch (type) {
      case '0':
      case 'N':
      case 'F':
      case 'T':
      case 'S':
      case '.': return;
      case 'i': return skip(4);
      case 'I':
      case 'g': return skip(8);
      case 'y': return skip(16);
      case 'l': return skip(2 * static_cast<u64>(std::abs(i64{static_cast<std::int32_t>(cursor_.next<u32>())})));
      case 'x': skip(cursor_.next<u8>()); [[fallthrough]];
      case 'f':
      case 'z':
      case 'Z': return skip(cursor_.next<u8>());
      case 's':
      case 't':
      case 'u':
      case 'a':
      case 'A': return skip(cursor_.next<u32>());
      case ')': return read_objects(cursor_.next<u8>(), depth);
      case '(':
      case '[':
      case '<':
      case '>': return read_objects(cursor_.next<u32>(), depth);
      case ':': return read_objects(3, depth);
      case 'c': return read_code(depth);
      case '{':
      case '}':
        while (read_object(depth) != '0') read_object(depth);
        return;
      default: throw Malformed("the bytecode holds an object of an unknown type");
    }
  }

  Module& module_;
  const Version& version_;
  Cursor cursor_;
  bool limits_objects_;
};

}  // namespace

// The magic ends in CRLF, as the first line of a text may. So without the name, a code object has to follow.
bool has_magic(std::string_view head, bool named_like_one) {
  if (head.size() < 4 || head.substr(2, 2) != "\r\n") return false;
  if (named_like_one || head.size() <= 20) return named_like_one;
  const auto is_code_at = [&](size_t at) {
    return type_of(load<u8>(head, at)) == 'c' && all_zero(head.substr(at + 2, 3));
  };
  return load<u16>(head, 0) == versions[0].last_magic ? is_code_at(12) : load<u32>(head, 4) < 4 && is_code_at(16);
}

bool is_known_version(std::string_view head) { return find_version(load<u16>(head, 0)) != nullptr; }

// Python 3.7 put a word of flags in front of the time. The magic numbers of Python 2 are above 20000.
std::optional<u32> source_time(std::string_view head) {
  if (head.size() < 12 || !has_magic(head, true)) return std::nullopt;
  const auto magic = load<u16>(head, 0);
  if (magic < versions[1].first_magic || magic > 20000) return load<u32>(head, 4);
  return (load<u32>(head, 4) & 1U) != 0 ? std::nullopt : std::optional(load<u32>(head, 8));
}

Module read(std::string bytes, bool limits_objects) {
  Module module;
  module.bytes = std::move(bytes);
  const auto magic = load<u16>(module.bytes, 0);
  const Version* version = find_version(magic);
  if (version == nullptr) {
    throw Unsupported(fmt::format("the bytecode is of an unknown Python version (magic {})", magic));
  }
  require_range(0, version->header_size, module.bytes.size(), "the header");
  const bool has_hash = version->header_size == 16 && (load<u32>(module.bytes, 4) & 1U) != 0;
  if (!has_hash) module.time_offset = version->header_size - 8;
  require(Parser(module, *version, limits_objects).read_object() == 'c', "the bytecode is no code object");
  return module;
}

std::pair<std::string_view, size_t> string_at(const Module& module, u32 offset) {
  Cursor cursor(std::string_view(module.bytes).substr(offset));
  const bool is_short = to_lower(type_of(cursor.next<u8>())) == 'z';
  const std::string_view text = cursor.take(is_short ? cursor.next<u8>() : cursor.next<u32>());
  return {text, cursor.position()};
}

void append_string_object(std::string& bytes, std::string_view text, bool is_interned) {
  std::string_view plain_and_interned = "ut";
  if (is_ascii(text)) plain_and_interned = text.size() <= UINT8_MAX ? "zZ" : "aA";
  bytes += plain_and_interned[is_interned ? 1 : 0];
  append_word(bytes, plain_and_interned[0] == 'z' ? 1 : 4, text.size(), little);
  bytes += text;
}

std::string with_text(const Module& module, u32 offset, std::string_view text) {
  const auto old = load<u8>(module.bytes, offset);
  const char old_type = type_of(old);
  std::string object;
  append_string_object(object, text, contains("ZAt", old_type));
  store<u8>(object, 0, load<u8>(object, 0) | (old & numbered_flag));
  return object;
}

SourceName source_of(std::string_view path) {
  const std::string_view directory = directory_of(path);
  const std::string_view file = base_name(path);
  const size_t tag = std::min(file.find(".cpython-"), file.find(".pypy"));
  const bool is_cached = base_name(directory) == "__pycache__";
  const std::string_view stem = tag == std::string_view::npos ? without_extension(file) : file.substr(0, tag);
  return {join_path(is_cached ? directory_of(directory) : directory, std::string(stem) + ".py"),
          tag != std::string_view::npos || is_cached};
}

}  // namespace canon::pyc
