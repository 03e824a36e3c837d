#include "formats/package/rpm/header.h"

#include <fmt/core.h>
#include <rpm/header.h>

#include <cstdlib>

#include "support/text/text.h"

namespace canon::rpm {
namespace {

constexpr std::string_view magic{"\x8E\xAD\xE8\x01\0\0\0\0", 8};
constexpr u64 largest_header = 256 * mib;  // librpm's own limit

using Handle = std::unique_ptr<headerToken_s, decltype(&headerFree)>;

size_t number_width(rpmTagType type) {
  switch (type) {
    case RPM_CHAR_TYPE:
    case RPM_INT8_TYPE: return 1;
    case RPM_INT16_TYPE: return 2;
    case RPM_INT32_TYPE: return 4;
    case RPM_INT64_TYPE: return 8;
    default: return 0;
  }
}

Value to_value(rpmtd_s& item) {
  Value value{rpmtdType(&item), {}, {}};
  if (item.type == RPM_BIN_TYPE) {
    value.strings.emplace_back(static_cast<const char*>(item.data), item.count);
    return value;
  }
  for (rpmtdInit(&item); rpmtdNext(&item) >= 0;) {
    if (number_width(value.type) > 0) {
      value.numbers.push_back(rpmtdGetNumber(&item));
    } else {
      const char* text = rpmtdGetString(&item);
      require(text != nullptr, "an rpm tag has an unknown type");
      value.strings.emplace_back(text);
    }
  }
  return value;
}

std::map<rpmTagVal, Value> read_tags(const Blob& original_bytes) {
  std::string body = original_bytes.from(magic.size()).str();
  const Handle handle(headerImport(body.data(), static_cast<unsigned>(body.size()), HEADERIMPORT_COPY), headerFree);
  require(handle != nullptr, "an rpm header is corrupt");
  const std::unique_ptr<headerIterator_s, decltype(&headerFreeIterator)> iterator(headerInitIterator(handle.get()),
                                                                                  headerFreeIterator);
  std::map<rpmTagVal, Value> tags;
  for (rpmtd_s item{}; headerNext(iterator.get(), &item) != 0;) {
    const std::unique_ptr<rpmtd_s, decltype(&rpmtdFreeData)> cleanup(&item, rpmtdFreeData);
    require(tags.emplace(item.tag, to_value(item)).second, "an rpm header has a tag twice");
  }
  // The one entry that is no tag marks the region that digests cover.
  if (tags.size() + 1 != load<u32>(body, 0, big)) throw Unsupported("the rpm header has an old or unusual layout");
  return tags;
}

void put(const Handle& handle, rpmTagVal tag, const Value& value) {
  std::string numbers;
  std::vector<const char*> strings;
  const size_t width = number_width(value.type);
  for (const u64 number : value.numbers) {
    if (width < 8 && number >> (8 * width) != 0) throw Unsupported(tag_name(tag) + " would not fit its tag");
    append_word(numbers, width, number, std::endian::native);
  }
  strings.reserve(value.strings.size());
  for (const std::string& text : value.strings) strings.push_back(text.c_str());
  rpmtd_s item{};
  item.tag = tag;
  item.type = value.type;
  item.count = static_cast<rpm_count_t>(value.type == RPM_BIN_TYPE ? value.strings[0].size() : value.size());
  item.data = width > 0 ? numbers.data() : static_cast<void*>(strings.data());
  if (value.type == RPM_BIN_TYPE || value.type == RPM_STRING_TYPE) item.data = const_cast<char*>(strings[0]);
  if (headerPut(handle.get(), &item, HEADERPUT_DEFAULT) == 0) throw Bug("librpm refuses " + tag_name(tag));
}

// rpm checks these when it reads a package, but headerImport does not. The first entry points at the region's trailer.
void check_as_in_package(const Blob& original_bytes, rpmTagVal region) {
  constexpr u64 entry_size = 16;
  const std::string start = original_bytes.read(0, 2 * entry_size, "a header's region tag");
  const u64 entries = load<u32>(start, 8, big);
  const u64 data_size = load<u32>(start, 12, big);
  if (load<u32>(start, entry_size, big) != static_cast<u32>(region))
    throw Unsupported("the rpm header has an old or unusual layout");
  if (region == RPMTAG_HEADERSIGNATURES) {
    if (entries > 32 || data_size > 64 * mib) throw Unsupported("rpm rejects a signature header of this size");
    return;
  }
  const u64 trailer_at = load<u32>(start, entry_size + 8, big);
  const std::string trailer =
      original_bytes.read((1 + entries) * entry_size + trailer_at, entry_size, "a header's region trailer");
  if (trailer_at + entry_size != data_size || 0U - load<u32>(trailer, 8, big) != entries * entry_size)
    throw Unsupported("rpm rejects a header with tags outside its immutable region");
}

}  // namespace

std::span<u64> Header::numbers(rpmTagVal tag) { return has(tag) ? tags.at(tag).numbers : std::span<u64>(); }
std::span<const u64> Header::numbers(rpmTagVal tag) const {
  return has(tag) ? tags.at(tag).numbers : std::span<const u64>();
}
std::span<std::string> Header::strings(rpmTagVal tag) {
  return has(tag) ? tags.at(tag).strings : std::span<std::string>();
}
std::span<const std::string> Header::strings(rpmTagVal tag) const {
  return has(tag) ? tags.at(tag).strings : std::span<const std::string>();
}

Header read_header(const Blob& bytes, rpmTagVal region) {
  const std::string intro = bytes.read(0, 16, "a header's magic and sizes");
  const u64 size = intro.size() + u64{load<u32>(intro, 8, big)} * 16 + load<u32>(intro, 12, big);
  require(intro.starts_with(magic) && size <= largest_header, "an rpm header is corrupt");
  const Blob original_bytes = bytes.slice(0, size, "a header");
  Header header{region, read_tags(original_bytes), original_bytes};
  check_as_in_package(original_bytes, region);
  return header;
}

Blob write(const Header& header) {
  if (!header.original_bytes.empty() && read_tags(header.original_bytes) == header.tags) return header.original_bytes;
  Handle handle(headerNew(), headerFree);
  for (const auto& [tag, value] : header.tags) {
    if (value.size() > 0) put(handle, tag, value);
  }
  handle.reset(headerReload(handle.release(), header.region));
  unsigned size = 0;
  const std::unique_ptr<void, decltype(&std::free)> bytes(handle ? headerExport(handle.get(), &size) : nullptr,
                                                          std::free);
  if (!bytes) throw Unsupported("librpm cannot write its header");
  return Blob(std::string(magic).append(static_cast<const char*>(bytes.get()), size));
}

std::string tag_name(rpmTagVal tag) {
  const std::string name = rpmTagGetName(tag);
  return contains(name, "unknown") ? fmt::format("tag {}", tag) : name;
}

}  // namespace canon::rpm
