// marshal writes an object once and then refers to it. Whether two equal objects are one depends on the compiler and
// on the state of its process, and so does whether a string is interned. Here all equal objects become one.
#include <cmath>
#include <memory_resource>

#include "formats/binary/pyc.h"
#include "support/flat_map.h"
#include "support/text/text.h"

namespace canon::pyc {
namespace {

constexpr u32 none = UINT32_MAX;

// A distinct value. A file name is never one value with a constant, so that it can be replaced alone.
struct Value {
  u32 object;  // the first that has this value
  bool is_string;
  bool is_file_name;
  bool has_flag = false;
  u32 twin = none;  // the same string in the other of the two roles
  u32 uses = 0;     // by distinct values
  u32 number = none;
};

bool holds_nan(char type, std::string_view body) {
  const auto is_nan = [&](size_t at) { return std::isnan(std::bit_cast<double>(load<u64>(body, at))); };
  return (type == 'g' && is_nan(0)) || (type == 'y' && (is_nan(0) || is_nan(8)));
}

// Python interns the constants that look like names when it loads a code object, and all names anyway.
bool is_interned(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
}

class Sharer {
 public:
  explicit Sharer(const Module& module)
      : module_(module), bytes_(module.bytes), value_of_(module.objects.size()), after_(module.objects.size()) {
    constants_.reserve(module.objects.size() / 4);
    byte_strings_.reserve(module.objects.size() / 8);
    others_.reserve(module.objects.size() / 8);
    values_.reserve(module.objects.size() / 2);
  }

  std::string run() {
    const Object root = module_.objects.at(0);
    read(0);
    std::string out(bytes_.substr(0, root.begin));
    out.reserve(bytes_.size());
    write(value_of_[0], out);
    return out.append(bytes_.substr(root.end));
  }

 private:
  using Table = FlatMap<std::string_view, u32>;

  // Goes through an object in order: its own bytes, and the values that lie between them.
  void for_each_piece(u32 index, auto on_bytes, auto on_value) const {
    u32 at = module_.objects[index].begin + 1;
    for (u32 child = index + 1; child < after_[index]; child = after_[child]) {
      if (at < module_.objects[child].begin) on_bytes(bytes_.substr(at, module_.objects[child].begin - at));
      on_value(value_of_[child]);
      at = module_.objects[child].end;
    }
    on_bytes(bytes_.substr(at, module_.objects[index].end - at));
  }

  char type_at(u32 index) const { return type_of(load<u8>(bytes_, module_.objects[index].begin)); }
  std::string_view text_at(u32 index) const { return string_at(module_, module_.objects[index].begin).first; }

  void read(u32 index) {
    const Object& object = module_.objects[index];
    const char type = type_at(index);
    if (type == '[' || type == '<' || type == '{')
      throw Unsupported("the bytecode holds a list, a set or a dictionary");
    const size_t number = by_number_.size();
    const bool is_numbered = number < module_.numbered.size() && module_.numbered[number] == object.begin;
    if (is_numbered) by_number_.push_back(none);
    u32 next = index + 1;
    for (; next < module_.objects.size() && module_.objects[next].begin < object.end; next = after_[next]) read(next);
    after_[index] = next;
    value_of_[index] = type == 'r'                    ? follow(object)
                       : contains(string_types, type) ? add_string(index, object.is_file_name)
                                                      : add_other(index);
    if (!is_numbered) return;
    by_number_[number] = value_of_[index];
    values_[value_of_[index]].has_flag = true;
  }

  u32 follow(const Object& reference) {
    const u32 known = by_number_.at(load<u32>(bytes_, reference.begin + 1));
    if (known == none) throw Unsupported("an object in the bytecode holds itself");
    if (!values_[known].is_string || values_[known].is_file_name == reference.is_file_name) return known;
    if (values_[known].twin == none) {
      const u32 twin = add_string(values_[known].object, reference.is_file_name);
      values_[known].twin = twin;
    }
    return values_[known].twin;
  }

  u32 add_string(u32 index, bool is_file_name) {
    const std::string_view text = text_at(index);
    // The types for ASCII are read as Latin-1, and the others as UTF-8.
    if (type_at(index) != 'u' && type_at(index) != 't' && !is_ascii(text))
      throw Unsupported("an ASCII string in the bytecode is not ASCII");
    return add(is_file_name ? file_names_ : constants_, text, {index, true, is_file_name});
  }

  u32 add_other(u32 index) {
    const Object& object = module_.objects[index];
    // Code and line tables are most of a module's bytes, and need no key of their own.
    if (type_at(index) == 's' && !object.is_file_name) return add(byte_strings_, text_at(index), {index, false, false});
    key_.assign(1, type_at(index));
    for_each_piece(index, [&](std::string_view own) { key_ += own; }, [&](u32 child) { append<u32>(key_, child); });
    // Two NaNs are not equal, so it matters whether they are one object.
    const bool is_unique = holds_nan(key_[0], std::string_view(key_).substr(1));
    append<u32>(key_, is_unique ? object.begin : u32{object.is_file_name});
    if (const auto known = others_.find(key_); known != others_.end()) return known->second;
    for (u32 child = index + 1; child < after_[index]; child = after_[child]) ++values_[value_of_[child]].uses;
    char* kept = static_cast<char*>(memory_.allocate(key_.size(), 1));
    return add(others_, {kept, key_.copy(kept, key_.size())}, {index, false, object.is_file_name});
  }

  u32 add(Table& table, std::string_view key, const Value& value) {
    const auto [known, is_new] = table.try_emplace(key, values_.size());
    if (is_new) values_.push_back(value);
    return known->second;
  }

  void write(u32 index, std::string& out) {
    Value& value = values_[index];
    if (value.number != none) return append<u32>(out += 'r', value.number);
    // None and its like are one byte, and never get a number.
    const Object& object = module_.objects[value.object];
    if (object.end - object.begin > 1 && (value.has_flag || value.uses > 1)) value.number = numbers_++;
    const size_t start = out.size();
    if (value.is_string) {
      const std::string_view text = text_at(value.object);
      append_string_object(out, text, is_interned(text));
    } else {
      out += type_at(value.object);
      for_each_piece(value.object, [&](std::string_view own) { out += own; }, [&](u32 child) { write(child, out); });
    }
    if (value.number != none) store<u8>(out, start, load<u8>(out, start) | numbered_flag);
  }

  const Module& module_;
  std::string_view bytes_;
  std::vector<u32> value_of_;  // for each object
  std::vector<u32> after_;     // for each object, the next one that is not inside it
  std::vector<u32> by_number_;
  std::vector<Value> values_;
  std::pmr::monotonic_buffer_resource memory_;
  Table constants_;  // strings, by their text
  Table file_names_;
  Table byte_strings_;
  Table others_;  // Their keys lie in `memory_`.
  std::string key_;
  u32 numbers_ = 0;
};

}  // namespace

std::string with_equal_objects_shared(const Module& module) { return Sharer(module).run(); }

}  // namespace canon::pyc
