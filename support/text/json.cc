#include "support/text/json.h"

namespace canon {

Json json_text(std::string_view bytes) { return valid_utf8(bytes); }

std::string to_text(const Json& json, int indent) { return json.dump(indent, ' ', true) + "\n"; }

}  // namespace canon
