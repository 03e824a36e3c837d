// marshal writes an object once and then refers to it. Whether two equal objects are one depends on the compiler and
// on the state of its process, and so does whether a string is interned. Here all equal objects become one.
#include <cmath>
#include <unordered_map>

#include "formats/binary/pyc.h"
#include "support/text/text.h"

namespace canon::pyc {
namespace {

// A distinct value: its own bytes, and the values that go between them.
struct Value {
  std::string bytes;
  std::vector<std::pair<u32, u32>> children;  // the offset in `bytes`, and the value
  bool has_flag = false;
  u32 uses = 0;
  std::optional<u32> number = {};
};

bool holds_nan(char type, std::string_view body) {
  const auto is_nan = [&](size_t at) { return std::isnan(std::bit_cast<double>(load<u64>(body, at))); };
  return (type == 'g' && is_nan(0)) || (type == 'y' && (is_nan(0) || is_nan(8)));
}

class Sharer {
 public:
  explicit Sharer(const Module& module) : module_(module), bytes_(module.bytes) {}

  std::string run() {
    const Object root = module_.objects.at(0);
    const u32 value = read();
    count(value, 0);
    std::string out(bytes_.substr(0, root.begin));
    write(value, out);
    return out.append(bytes_.substr(root.end));
  }

 private:
  u32 read() {
    const Object object = module_.objects[next_++];
    const auto byte = load<u8>(bytes_, object.begin);
    const auto type = static_cast<char>(byte & ~numbered_flag);
    if (contains("[<{", {&type, 1})) throw Unsupported("the bytecode holds a list, a set or a dictionary");
    if (type == 'r') {
      const auto known = by_offset_.find(module_.numbered[load<u32>(bytes_, object.begin + 1)]);
      if (known == by_offset_.end()) throw Unsupported("an object in the bytecode holds itself");
      return is_string(values_[known->second]) ? add(values_[known->second].bytes, {}, object.is_file_name, {})
                                               : known->second;
    }
    std::string own(1, type);
    std::vector<std::pair<u32, u32>> children;
    u32 at = object.begin + 1;
    while (next_ < module_.objects.size() && module_.objects[next_].begin < object.end) {
      own += bytes_.substr(at, module_.objects[next_].begin - at);
      at = module_.objects[next_].end;
      children.emplace_back(own.size(), 0);
      children.back().second = read();
    }
    own += bytes_.substr(at, object.end - at);
    if (contains(string_types, {&type, 1})) own = canonical_string(string_at(module_, object.begin).first, type);
    // Two NaNs are not equal, so it matters whether they are one object.
    const bool is_unique = holds_nan(type, std::string_view(own).substr(1));
    const u32 value = add(std::move(own), std::move(children), object.is_file_name,
                          is_unique ? std::optional(object.begin) : std::nullopt);
    values_[value].has_flag = values_[value].has_flag || (byte & numbered_flag) != 0;
    if ((byte & numbered_flag) != 0) by_offset_[object.begin] = value;
    return value;
  }

  static bool is_string(const Value& value) { return contains(string_types, value.bytes.substr(0, 1)); }

  // Python interns the constants that look like names when it loads a code object, and all names anyway.
  static std::string canonical_string(std::string_view text, char type) {
    // The types for ASCII are read as Latin-1, and the others as UTF-8.
    if (!is_ascii(text) && type != 'u' && type != 't')
      throw Unsupported("an ASCII string in the bytecode is not ASCII");
    return string_object(text,
                         std::ranges::all_of(text, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; }));
  }

  // A file name is never one object with a constant, so that it can be replaced alone.
  u32 add(std::string own, std::vector<std::pair<u32, u32>> children, bool is_file_name, std::optional<u32> identity) {
    key_bytes_ += own.size();
    if (key_bytes_ > 64 * bytes_.size() + mib) throw Unsupported("the bytecode refers to long strings too often");
    std::string key = own;
    for (const auto& [offset, child] : children) append<u32>(key, child);
    append<u32>(key, identity.value_or(is_file_name ? 1 : 0));
    const auto [known, is_new] = by_key_.try_emplace(std::move(key), values_.size());
    if (is_new) values_.push_back({std::move(own), std::move(children)});
    return known->second;
  }

  void count(u32 index, unsigned depth) {
    constexpr unsigned deepest = 2000;
    require(depth < deepest, "the bytecode is nested too deeply");
    if (values_[index].uses++ > 0) return;
    for (const auto& [offset, child] : values_[index].children) count(child, depth + 1);
  }

  void write(u32 index, std::string& out) {
    Value& value = values_[index];
    if (value.number) return append<u32>(out += 'r', *value.number);
    // None and its like are one byte, and never get a number.
    if (value.bytes.size() > 1 || !value.children.empty()) {
      if (value.has_flag || value.uses > 1) value.number = numbers_++;
    }
    append<u8>(out, load<u8>(value.bytes, 0) | (value.number ? numbered_flag : 0U));
    u32 at = 1;
    for (const auto& [offset, child] : value.children) {
      out.append(value.bytes, at, offset - at);
      at = offset;
      write(child, out);
    }
    out.append(value.bytes, at);
  }

  const Module& module_;
  std::string_view bytes_;
  size_t next_ = 0;
  std::vector<Value> values_;
  std::unordered_map<std::string, u32> by_key_;
  std::unordered_map<u32, u32> by_offset_;
  u64 key_bytes_ = 0;
  u32 numbers_ = 0;
};

}  // namespace

std::string with_equal_objects_shared(const Module& module) { return Sharer(module).run(); }

}  // namespace canon::pyc
