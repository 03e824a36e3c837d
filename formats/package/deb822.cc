#include "formats/package/deb822.h"

#include "support/text/text.h"

namespace canon::deb822 {

std::vector<Field> parse(std::string_view text) {
  std::vector<Field> fields;
  bool open = false;
  for (const std::string_view line : split_lines(without_byte_order_mark(text))) {
    if (open && (line[0] == ' ' || line[0] == '\t')) {
      fields.back().value = {fields.back().value.begin(), line.end()};
      continue;
    }
    const size_t colon = line.find(':');
    open = colon != std::string_view::npos && line[0] != '#';
    if (open) fields.push_back({line.substr(0, colon), line.substr(colon + 1)});
  }
  for (Field& field : fields) field.value = trim(field.value);
  return fields;
}

void for_each_stanza(std::string_view text, const std::function<void(const std::vector<Field>&)>& visit) {
  while (!text.empty()) {
    const std::string_view start = text;
    std::string_view stanza;
    while (!text.empty() && !trim(take_until(text, '\n')).empty()) stanza = start.substr(0, start.size() - text.size());
    if (!stanza.empty()) visit(parse(stanza));
  }
}

std::optional<std::string_view> find(std::string_view text, std::string_view name) {
  for (const Field& field : parse(text)) {
    if (equal_ignoring_case(field.name, name)) return field.value;
  }
  return std::nullopt;
}

void replace(std::string& text, std::string_view name, std::string_view value) {
  if (const auto old = find(text, name))
    text.replace(static_cast<size_t>(old->data() - text.data()), old->size(), value);
}

}  // namespace canon::deb822
