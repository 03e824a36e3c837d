#include "formats/archive/tar/header.h"

#include <fmt/core.h>

#include <numeric>

#include "support/text/text.h"

namespace canon::tar {
namespace {

struct Span {
  size_t at;
  size_t size;
};

constexpr Span name_field{0, name_width};
constexpr Span mode_field{100, 8};
constexpr Span uid_field{108, 8};
constexpr Span gid_field{116, 8};
constexpr Span size_field{124, 12};
constexpr Span time_field{136, 12};
constexpr Span checksum_field{148, 8};
constexpr Span type_field{156, 1};
constexpr Span link_field{157, name_width};
constexpr Span magic_field{257, 8};
constexpr Span user_field{265, owner_name_width};
constexpr Span group_field{297, owner_name_width};
constexpr Span major_field{329, 8};
constexpr Span minor_field{337, 8};
constexpr Span prefix_field{345, 155};
constexpr Span gnu_times_field{345, 24};
constexpr std::string_view gnu_magic{"ustar  \0", 8};
constexpr std::string_view posix_magic{"ustar\00000", 8};

std::optional<i64> parse_field_number(std::string_view field) {
  const auto first = static_cast<u8>(field[0]);
  if (first == 0x80 || first == 0xFF) {
    const size_t width = std::min<size_t>(field.size() - 1, 8);
    const u64 sign = first == 0xFF ? UINT64_MAX : 0;
    const auto value =
        static_cast<i64>((width < 8 ? sign << (8 * width) : 0) | load_word(field, field.size() - width, width, big));
    const bool in_range =
        field.substr(1, field.size() - 1 - width).find_first_not_of(static_cast<char>(sign)) == std::string_view::npos;
    return in_range && (value < 0) == (sign != 0) ? std::optional(value) : std::nullopt;
  }
  constexpr std::string_view blank{" \0", 2};
  field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
  field = field.substr(0, field.find_last_not_of(blank) + 1);
  if (field.empty()) return 0;
  const std::optional<u64> value = parse_number(field, 8);
  return value ? std::optional(static_cast<i64>(*value)) : std::nullopt;
}

// Takes fields out of a copy of the block, so that only the unexplained bytes remain.
class FieldReader {
 public:
  explicit FieldReader(std::string_view block) : rest_(block) {}

  std::string text(Span field) {
    std::string value(until_nul(peek(field)));
    clear({field.at, value.size()});
    return value;
  }
  i64 signed_number(Span field) {
    const std::optional<i64> value = parse_field_number(peek(field));
    require(value.has_value(), "a tar header has a corrupt number");
    clear(field);
    return value.value_or(0);
  }
  u64 number(Span field) {
    const i64 value = signed_number(field);
    require(value >= 0, "a tar header has a negative number");
    return static_cast<u64>(value);
  }
  std::string_view peek(Span field) const { return std::string_view(rest_).substr(field.at, field.size); }
  void clear(Span field) { std::fill_n(&rest_[field.at], field.size, '\0'); }
  std::string slack() const { return all_zero(rest_) ? "" : rest_; }

 private:
  std::string rest_;
};

void put_text(std::string& block, Span field, std::string_view text) {
  const size_t size = text.copy(&block[field.at], field.size);
  if (size < field.size) block[field.at + size] = '\0';
}

void put_number(std::string& block, Span field, std::integral auto number) {
  auto value = static_cast<i64>(number);
  const bool octal = value >= 0 && value >> (3 * (field.size - 1)) == 0;
  if (octal) block[field.at + field.size - 1] = '\0';
  for (size_t i = field.size - (octal ? 1 : 0); i-- > 0; value >>= octal ? 3 : 8) {
    block[field.at + i] = static_cast<char>(octal ? '0' + (value & 7) : value);
  }
  if (!octal) block[field.at] = static_cast<char>(block[field.at] | '\x80');
}

template <class Byte>
i64 checksum_of(std::string_view block) {
  const auto sum = [](std::string_view bytes) {
    return std::accumulate(bytes.begin(), bytes.end(), 0,
                           [](int total, char c) { return total + static_cast<Byte>(c); });
  };
  return sum(block.substr(0, block_size)) - sum(block.substr(checksum_field.at, checksum_field.size)) + 8 * ' ';
}

}  // namespace

bool has_valid_checksum(std::string_view block) {
  const std::optional<i64> stated = parse_field_number(block.substr(checksum_field.at, checksum_field.size));
  return stated && *stated != 0 &&
         (*stated == checksum_of<unsigned char>(block) || *stated == checksum_of<signed char>(block));
}

bool has_magic(std::string_view head) {
  if (head.size() < magic_field.at + magic_field.size) return false;
  if (is_one_of(head.substr(magic_field.at, magic_field.size), {gnu_magic, posix_magic})) return true;
  return head.size() >= block_size && head[0] != '\0' && has_valid_checksum(head);
}

std::string_view first_name(std::string_view head) { return until_nul(head.substr(0, name_width)); }

Entry parse_header(std::string_view block) {
  require(has_valid_checksum(block), "a tar header's checksum does not match");
  FieldReader fields(block);
  Entry entry;
  entry.name = fields.text(name_field);
  entry.mode = fields.number(mode_field);
  entry.owner.uid = fields.number(uid_field);
  entry.owner.gid = fields.number(gid_field);
  entry.stated_size = fields.number(size_field);
  entry.time = fields.signed_number(time_field);
  fields.clear(checksum_field);
  const std::string type = fields.text(type_field);
  entry.is_v7_directory = type.empty() && entry.name.ends_with('/');
  entry.link = fields.text(link_field);
  entry.dialect = Dialect::v7;
  if (fields.peek(magic_field).starts_with("ustar")) {
    const std::string_view magic = block.substr(magic_field.at, magic_field.size);
    // GNU tar and Go ignore the owner's name and the prefix behind such a magic, and libarchive does not.
    if (magic != gnu_magic && until_nul(magic) != "ustar")
      throw Unsupported("a header has an irregular ustar magic, which tar programs read in different ways");
    entry.dialect = magic == gnu_magic ? Dialect::gnu : Dialect::posix;
    fields.clear(magic_field);
    entry.owner.user = fields.text(user_field);
    entry.owner.group = fields.text(group_field);
    entry.device_major = fields.number(major_field);
    entry.device_minor = fields.number(minor_field);
  }
  if (entry.dialect == Dialect::posix && fields.peek(prefix_field)[0] != '\0') {
    entry.name = fields.text(prefix_field) + "/" + entry.name;
  }
  entry.type = type.empty() ? regular : type[0];
  entry.slack = fields.slack();
  return entry;
}

std::optional<size_t> ustar_split(std::string_view name) {
  if (name.size() <= name_width) return std::nullopt;
  const size_t slash = name.substr(0, name.size() - 1).rfind('/', prefix_field.size);
  if (slash == std::string_view::npos || slash == 0 || name.size() - slash - 1 > name_width) return std::nullopt;
  return slash;
}

std::string format_header(const Entry& entry, std::string_view name, u64 size) {
  std::string block = entry.slack.empty() ? std::string(block_size, '\0') : entry.slack;
  if (const auto slash = entry.dialect == Dialect::posix ? ustar_split(name) : std::nullopt) {
    put_text(block, prefix_field, name.substr(0, *slash));
    name.remove_prefix(*slash + 1);
  }
  put_text(block, name_field, name);
  put_number(block, mode_field, entry.mode);
  put_number(block, uid_field, entry.owner.uid);
  put_number(block, gid_field, entry.owner.gid);
  put_number(block, size_field, size);
  put_number(block, time_field, entry.time);
  block[type_field.at] = entry.is_v7_directory ? '\0' : entry.type;
  put_text(block, link_field, entry.link);
  if (entry.dialect != Dialect::v7) {
    put_text(block, magic_field, entry.dialect == Dialect::gnu ? gnu_magic : posix_magic);
    put_text(block, user_field, entry.owner.user);
    put_text(block, group_field, entry.owner.group);
  }
  const bool is_device = entry.type == character_device || entry.type == block_device;
  if (entry.dialect == Dialect::posix ||
      (entry.dialect == Dialect::gnu && (is_device || entry.device_major != 0 || entry.device_minor != 0))) {
    put_number(block, major_field, entry.device_major);
    put_number(block, minor_field, entry.device_minor);
  }
  put_number(block, {checksum_field.at, 7}, checksum_of<unsigned char>(block));
  block[checksum_field.at + 7] = ' ';
  return block;
}

void clear_extra_times(Entry& entry) {
  if (entry.dialect != Dialect::gnu || entry.slack.empty()) return;
  std::fill_n(&entry.slack[gnu_times_field.at], gnu_times_field.size, '\0');
  if (all_zero(entry.slack)) entry.slack.clear();
}

std::vector<Record> parse_records(std::string_view text) {
  std::vector<Record> records;
  while (!text.empty()) {
    const size_t space = text.find(' ');
    const u64 length = parse_number(text.substr(0, space)).value_or(0);
    require(space < length && length <= text.size() && text[length - 1] == '\n', "a pax record is corrupt");
    std::string_view record = text.substr(space + 1, length - space - 2);
    require(contains(record, "="), "a pax record has no value");
    const std::string_view key = take_until(record, '=');
    records.push_back({std::string(key), std::string(record)});
    text.remove_prefix(length);
  }
  return records;
}

std::string format_records(const std::vector<Record>& records) {
  std::string text;
  for (const Record& record : records) {
    const std::string rest = " " + record.key + "=" + record.value + "\n";
    size_t length = rest.size() + 1;  // A record's length includes the digits of the length itself.
    while (length != rest.size() + std::to_string(length).size()) ++length;
    text += std::to_string(length) + rest;
  }
  return text;
}

}  // namespace canon::tar
