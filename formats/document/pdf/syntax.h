// Where the values of a PDF object are written. qpdf's tokenizer reads them.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace canon::pdf {

// All views point into the text. Bad syntax throws Malformed.

// Removes the next token from `rest`, with the space and comments before it.
std::string_view take_token(std::string_view& rest);
// The same for a whole value, such as an array or "12 0 R".
std::string_view take_value(std::string_view& rest);
// The values of a dictionary, by keys such as "/Length".
std::map<std::string, std::string_view> entries_of(std::string_view dictionary);

}  // namespace canon::pdf
