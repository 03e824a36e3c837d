#include "formats/document/pdf/syntax.h"

#include <qpdf/BufferInputSource.hh>
#include <qpdf/QPDFTokenizer.hh>

#include "support/text/text.h"

namespace canon::pdf {

std::string_view take_token(std::string_view& rest) {
  Buffer buffer(reinterpret_cast<unsigned char*>(const_cast<char*>(rest.data())), rest.size());  // It is only read.
  const auto input = std::make_shared<BufferInputSource>("", &buffer, false);
  QPDFTokenizer tokenizer;
  tokenizer.allowEOF();
  const QPDFTokenizer::Token token = tokenizer.readToken(input, "", true);
  require(token.getType() != QPDFTokenizer::tt_bad && token.getType() != QPDFTokenizer::tt_eof,
          "a PDF object is cut short, or has a bad token");
  const auto end = static_cast<size_t>(input->tell());
  const std::string_view text = slice(rest, end - token.getRawValue().size(), token.getRawValue().size());
  rest.remove_prefix(end);
  return text;
}

std::string_view take_value(std::string_view& rest) {
  const std::string_view first = take_token(rest);
  const auto opens = [](std::string_view token) { return token == "<<" || token == "["; };
  for (u64 depth = opens(first) ? 1 : 0; depth > 0;) {
    const std::string_view token = take_token(rest);
    if (opens(token)) ++depth;
    if (token == ">>" || token == "]") --depth;
  }
  if (parse_number(first)) {
    std::string_view ahead = rest;
    if (if_readable([&] { return parse_number(take_token(ahead)) && take_token(ahead) == "R"; }).value_or(false))
      rest = ahead;
  }
  return {first.begin(), rest.begin()};
}

std::map<std::string, std::string_view> entries_of(std::string_view dictionary) {
  require(take_token(dictionary) == "<<", "a PDF dictionary is not where the cross-references say");
  std::map<std::string, std::string_view> entries;
  for (std::string_view key; (key = take_token(dictionary)) != ">>";)
    entries[std::string(key)] = take_value(dictionary);
  return entries;
}

}  // namespace canon::pdf
