// Edits a PDF where it stands, and keeps every other byte.
//
// A PDF is a row of numbered objects. A table or a stream of cross-references at its end gives the offset of each, and
// the last lines give the offset of that. Some objects lie compressed in object streams, which start with offsets of
// their own. All these offsets follow when a value changes its length. qpdf finds the objects, but writes nothing: it
// would renumber and reformat all of them, in a way that depends on its version.
#pragma once

#include "formats/document/pdf/qpdf.h"
#include "support/bytes/splices.h"
#include "support/bytes/spool.h"

namespace canon::pdf {

// qpdf's reading of `bytes`, which have to stay in memory. It does not try to repair anything.
std::unique_ptr<QPDF> open(std::string_view bytes);

// A value, and where it is written: in the file, or in the unpacked content of an object stream.
struct Place {
  int object_stream;  // 0 for the file
  std::string_view text;
};

// Its functions throw Malformed, Unsupported and qpdf's exceptions.
class Editor {
 public:
  explicit Editor(const Blob& bytes);

  QPDF& objects() const { return *objects_; }
  Place trailer() const { return trailer_; }
  Place place_of(QPDFObjGen object);
  // The value of a key. A reference is followed. None when the dictionary lacks the key.
  std::optional<Place> find(const Place& dictionary, const std::string& key);
  // The content of a stream. None when it has another filter than plain FlateDecode.
  std::optional<std::string> content_of(QPDFObjGen stream);

  struct Changes {
    std::vector<std::pair<Place, std::string>> values;
    std::map<QPDFObjGen, std::string> streams;
    std::optional<int> level;  // Without it, compressed streams are valid but stored.
  };
  Blob write(const Changes& changes);

 private:
  struct ObjectStream {
    std::string content;
    u64 first;
    std::vector<std::pair<u64, u64>> members;  // numbers, and offsets from `first`
  };
  struct Stream {
    Place dictionary;
    std::string_view data;
    bool is_compressed;
    bool is_plain;  // It has no other filter, and no parameters.
  };
  class Writer;

  void find_cross_references();
  Place object_at(u64 offset) const;
  Stream stream_at(const Place& dictionary);
  std::string unpack(const Stream& stream) const;
  const ObjectStream& object_stream(int number);
  u64 number_in(const Place& dictionary, const std::string& key);

  Blob bytes_;
  std::string_view text_;
  std::unique_ptr<QPDF> objects_;
  std::map<QPDFObjGen, QPDFXRefEntry> entries_;
  std::string_view start_field_;  // the number behind "startxref"
  u64 start_ = 0;
  std::vector<std::string_view> table_offsets_;  // in a table of cross-references
  bool has_table_ = false;
  Place trailer_{};
  std::map<int, ObjectStream> object_streams_;
  bool is_reading_object_stream_ = false;
  mutable SizeBudget budget_;
};

}  // namespace canon::pdf
