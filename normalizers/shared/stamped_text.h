// For a text in which a pass finds some spans, and gives each a new value.
#pragma once

#include "normalizers/shared/stamps.h"
#include "normalizers/shared/text_spans.h"
#include "support/text/text_editor.h"

namespace canon {

// `value_for` gives none for a span that stays.
inline void replace_found(std::string& text, Edits& edits, const Edits::Field& field,
                          const std::function<TextSpans(std::string_view)>& find,
                          const std::function<std::optional<std::string>(std::string_view)>& value_for) {
  track_spans(
      edits, field, [&] { return find(text); },
      [&] {
        TextEditor editor{Blob(text)};
        for (const std::string_view span : find(editor.text())) {
          if (std::optional<std::string> value = value_for(span)) editor.replace(span, std::move(*value));
        }
        text = editor.finish().str();
      });
}

inline void restamp_found(std::string& text, const Context& context, const char* format,
                          const std::function<TextSpans(std::string_view)>& find) {
  replace_found(text, context.edits, "date", find,
                [&](std::string_view date) { return restamp(date, format, context.clock); });
}

}  // namespace canon
