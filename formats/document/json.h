// JSON in which each value knows where it is written, so that one can be replaced without touching the rest.
#pragma once

#include <string>
#include <vector>

#include "support/bytes/bytes.h"

namespace canon::json {

struct Value {
  enum class Kind : u8 { other, string, number, array, object };
  Kind kind = Kind::other;
  std::string key;           // in the object around it
  std::string text;          // of a string, without escapes
  std::string_view written;  // of a string without its quotes, or of a whole number; it points into the document
  std::vector<Value> items;  // of an array or object

  // A missing member is a value of the kind "other".
  const Value& operator[](std::string_view member) const;
  bool has(std::string_view member) const { return (*this)[member].kind != Kind::other; }
};

// Throws Malformed, also for a key that occurs twice, since readers disagree about which one counts.
Value parse(std::string_view document);

}  // namespace canon::json
