#pragma once

#include <nlohmann/json.hpp>

#include "support/text/text.h"

namespace canon {

using Json = nlohmann::ordered_json;

// JSON holds only Unicode, so bytes that are not UTF-8 become \xNN. All else arrives as it is.
Json json_text(std::string_view bytes);

Json json_list(const auto& texts) {
  Json list = Json::array();
  for (const auto& text : texts) list.push_back(json_text(text));
  return list;
}

// In ASCII, so that no control character reaches a terminal.
std::string to_text(const Json& json, int indent = 2);

}  // namespace canon
