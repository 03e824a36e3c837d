#include "support/text/text_editor.h"

#include "support/bytes/spool.h"

namespace canon {

void TextEditor::replace(std::string_view piece, std::string with) {
  if (piece != with) replacements_[static_cast<size_t>(piece.data() - text().data())] = {piece.size(), std::move(with)};
}

Blob TextEditor::finish() const {
  if (replacements_.empty()) return bytes_;
  Spool out;
  size_t done = 0;
  for (const auto& [offset, replacement] : replacements_) {
    if (offset < done || offset > text().size()) throw Bug("two edits of a text overlap");
    out.write(text().substr(done, offset - done));
    out.write(replacement.second);
    done = offset + replacement.first;
  }
  out.write(text().substr(done));
  return out.finish();
}

}  // namespace canon
