// The values in a PDF that say when and where it was made.
#pragma once

#include "support/bytes/blob.h"

namespace canon::pdf {

struct Value {
  std::string text;     // Strings are in UTF-8.
  bool is_set = false;  // A pass has chosen the text, so it is written in canon's spelling.

  void set(std::string with) {
    text = std::move(with);
    is_set = true;
  }
};

struct Layout;

struct Document {
  Blob bytes;
  std::vector<Value> dates;       // of the document and of each figure that pdfTeX has included; /Creator may hold one
  std::vector<Value> file_names;  // of those figures
  std::vector<Value> metadata;    // XMP packets
  std::optional<Value> id;        // It is set as the hex digits of one half.
  std::optional<int> level;       // for the streams that hold any of these; without it, they are stored
  std::shared_ptr<Layout> layout;
};

// Throws Unsupported for a file that is signed, encrypted, linearized, updated or larger than 1 GiB.
Document read(const Blob& bytes);
Blob write(const Document& document);
// Throws Bug unless qpdf reads the same objects from `output`, apart from those values.
void confirm(const Document& document, const Blob& output);

}  // namespace canon::pdf
