// Python's bytecode cache: a magic number for the version, the source's time and size (or its hash), and one code
// object in the marshal format. There, each object starts with a type byte. Its top bit gives the object the next
// number in a table, by which a later reference can name it.
#pragma once

#include <optional>
#include <vector>

#include "support/bytes/bytes.h"

namespace canon::pyc {

inline constexpr u8 numbered_flag = 0x80;
inline char type_of(u8 byte) { return static_cast<char>(byte & ~numbered_flag); }

struct Reference {
  u32 offset;  // of its type byte
  u32 number;
  bool is_file_name;
};

inline constexpr std::string_view string_types = "zZaAut";

struct Object {
  u32 begin;
  u32 end;
  bool is_file_name;
};

// The bytes, and where things lie in them.
struct Module {
  std::string bytes;
  std::optional<u64> time_offset;  // None when the header holds a hash. The source's size follows the time.
  std::vector<u32> numbered;       // the offsets of the objects that have a number
  std::vector<u32> idle_flags;     // the offsets of constants such as None with the flag, which get no number
  std::vector<Object> objects;     // each one before those that it holds
  std::vector<Reference> references;
  std::vector<u32> file_names;  // the offsets of the strings that are a co_filename
};

bool has_magic(std::string_view head, bool named_like_one);
bool is_known_version(std::string_view head);
// The source's mtime in the header of any Python version. None when the header holds a hash, or is no header.
std::optional<u32> source_time(std::string_view head);
Module read(std::string bytes, bool limits_objects = false);

// The text of the string object at `offset`, and the size of the whole object.
std::pair<std::string_view, size_t> string_at(const Module& module, u32 offset);
void append_string_object(std::string& bytes, std::string_view text, bool is_interned);
// The string object at `offset` with another text, as Python would write it.
std::string with_text(const Module& module, u32 offset, std::string_view text);

// The same module, in which each value is written once. Throws Unsupported for objects that no compiler writes.
std::string with_equal_objects_shared(const Module& module);

// The source of "m.cpython-311.opt-1.pyc" in __pycache__, or of "m.pyc" beside it.
struct SourceName {
  std::string name;
  bool is_required;  // Python loads a file from __pycache__ only in place of its source.
};
SourceName source_of(std::string_view path);

}  // namespace canon::pyc
