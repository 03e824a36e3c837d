// XML in which each element and attribute knows where it is written, so that one can be replaced without touching the
// rest. expat reads it.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace canon::xml {

// The views point into the document, and still have their entities.
struct Attribute {
  std::string name;
  std::string value;
  std::string_view written;
};

struct Element {
  std::string name;          // with its prefix
  std::string_view whole;    // with its tags
  std::string_view content;  // between its tags
  std::vector<Attribute> attributes;
  std::vector<Element> children;

  // A missing one is empty.
  const Attribute& attribute(std::string_view attribute_name) const;
  const Element& child(std::string_view child_name) const;
};

// Only one child of the root is in memory at a time. The document has to be UTF-8, without a DTD. Throws Malformed.
void for_each_child_of_root(std::string_view document, const std::function<void(const Element&)>& visit);

}  // namespace canon::xml
