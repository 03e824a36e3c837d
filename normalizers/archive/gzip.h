#pragma once

#include "formats/codecs/gzip.h"

namespace canon::gzip {

struct Compressed {
  File file;
  Blob packed_content;  // what the members hold, which a part may have replaced in `file`
  bool content_is_normalized = false;
};

}  // namespace canon::gzip
