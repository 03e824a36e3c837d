#pragma once

#include <map>

#include "support/bytes/blob.h"

namespace canon {

// Replaces pieces of a text, and keeps every other byte.
class TextEditor {
 public:
  explicit TextEditor(const Blob& bytes) : bytes_(bytes.loaded()) {}

  // It stays as it was until `finish`.
  std::string_view text() const { return bytes_.view(); }
  // `piece` points into text(). Pieces must not overlap.
  void replace(std::string_view piece, std::string with);
  Blob finish() const;

 private:
  Blob bytes_;
  std::map<size_t, std::pair<size_t, std::string>> replacements_;  // by offset, with the old size
};

}  // namespace canon
