#include "formats/document/pdf/editor.h"

#include "formats/codecs/codecs.h"
#include "formats/document/pdf/syntax.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon::pdf {
namespace {

u64 number_of(std::string_view token) {
  const std::optional<u64> number = parse_number(token);
  require(number.has_value(), "a PDF offset, length or count is no number");
  return *number;
}

u64 offset_in(std::string_view text, std::string_view piece) { return static_cast<u64>(piece.data() - text.data()); }

}  // namespace

std::unique_ptr<QPDF> open(std::string_view bytes) {
  auto objects = std::make_unique<QPDF>();
  objects->setSuppressWarnings(true);
  objects->setAttemptRecovery(false);
  objects->processMemoryFile("the PDF", bytes.data(), bytes.size());
  return objects;
}

Editor::Editor(const Blob& bytes) : bytes_(bytes.loaded()), text_(bytes_.view()), budget_(256 * mib + bytes.size()) {
  find_cross_references();
  objects_ = open(text_);
  entries_ = objects_->getXRefTable();
  for (const auto& [object, entry] : entries_) {
    if (entry.getType() == 1 && std::cmp_greater(entry.getOffset(), start_))
      throw Unsupported("the PDF has objects behind its cross-references");
  }
}

void Editor::find_cross_references() {
  static const Regex ending(R"(startxref\s+(\d+)\s+%%EOF[\s\x00]*$)");
  const auto match = ending.search(text_.substr(text_.size() - std::min<u64>(text_.size(), kib)));
  if (!match) throw Unsupported("the PDF does not end with startxref and %%EOF");
  start_field_ = (*match)[1];
  start_ = number_of(start_field_);
  require_range(start_, 0, text_.size(), "the cross-references");
  std::string_view rest = text_.substr(start_);
  has_table_ = take_token(rest) == "xref";
  // A row is an offset, a generation, and "n" for an object in use.
  for (std::array<std::string_view, 3> row; has_table_ && (row[2] = take_token(rest)) != "trailer";) {
    if (row[2] == "n") table_offsets_.push_back(row[0]);
    row = {row[1], row[2], {}};
  }
  trailer_ = has_table_ ? Place{0, take_value(rest)} : object_at(start_);
  const auto keys = entries_of(trailer_.text);
  if (keys.contains("/Encrypt")) throw Unsupported("the PDF is encrypted");
  if (contains(text_.substr(0, kib), "/Linearized"))
    throw Unsupported("the PDF is linearized, and canon cannot update the offsets in its hint tables");
  if (keys.contains("/Prev") || keys.contains("/XRefStm"))
    throw Unsupported("the PDF has been updated, and still holds its earlier versions");
}

Place Editor::object_at(u64 offset) const {
  require_range(offset, 0, text_.size(), "an object");
  std::string_view rest = text_.substr(offset);
  require(parse_number(take_token(rest)) && parse_number(take_token(rest)) && take_token(rest) == "obj",
          "a PDF object is not where the cross-references say");
  return {0, take_value(rest)};
}

Place Editor::place_of(QPDFObjGen object) {
  const auto found = entries_.find(object);
  if (found == entries_.end() || found->second.getType() == 0) return {0, "null"};
  if (found->second.getType() == 1) return object_at(static_cast<u64>(found->second.getOffset()));
  const int number = found->second.getObjStreamNumber();
  const ObjectStream& stream = object_stream(number);
  const auto index = static_cast<size_t>(found->second.getObjStreamIndex());
  require(index < stream.members.size() && std::cmp_equal(stream.members[index].first, object.getObj()) &&
              fits(stream.first, stream.members[index].second, stream.content.size()),
          "a PDF object is not where its object stream says");
  std::string_view rest = std::string_view(stream.content).substr(stream.first + stream.members[index].second);
  return {number, take_value(rest)};
}

std::optional<Place> Editor::find(const Place& dictionary, const std::string& key) {
  const auto entries = dictionary.text.starts_with("<<") ? entries_of(dictionary.text) : decltype(entries_of(""))();
  const auto found = entries.find(key);
  if (found == entries.end()) return std::nullopt;
  std::string_view value = found->second;
  if (!is_digit(value[0]) || !value.ends_with('R')) return Place{dictionary.object_stream, value};
  const auto number = static_cast<int>(number_of(take_token(value)));
  return place_of(QPDFObjGen(number, static_cast<int>(number_of(take_token(value)))));
}

u64 Editor::number_in(const Place& dictionary, const std::string& key) {
  return number_of(find(dictionary, key).value_or(Place{}).text);
}

Editor::Stream Editor::stream_at(const Place& dictionary) {
  static const Regex flate(R"(\[?\s*/FlateDecode\s*\]?)");
  require(dictionary.object_stream == 0 && dictionary.text.starts_with("<<"), "a PDF stream has no dictionary");
  std::string_view rest = text_.substr(offset_in(text_, dictionary.text) + dictionary.text.size());
  require(take_token(rest) == "stream" && (rest.starts_with("\r\n") || rest.starts_with('\n')),
          "a PDF stream does not start behind its dictionary");
  rest.remove_prefix(rest.find('\n') + 1);
  const std::string_view data = slice(rest, 0, number_in(dictionary, "/Length"), "a stream");
  rest.remove_prefix(data.size());
  require(take_token(rest) == "endstream", "a PDF stream has a false length");
  const std::optional<Place> filter = find(dictionary, "/Filter");
  return {dictionary, data, filter.has_value(),
          (!filter || flate.matches(filter->text)) && !find(dictionary, "/F") &&
              find(dictionary, "/DecodeParms").value_or(Place{0, "null"}).text == "null"};
}

std::string Editor::unpack(const Stream& stream) const {
  if (!stream.is_compressed) return std::string(stream.data);
  try {
    const auto [content, consumed] =
        codecs::decode_zlib(bytes_.slice(offset_in(text_, stream.data), stream.data.size()), budget_, std::nullopt);
    if (!trim(stream.data.substr(consumed)).empty()) throw Unsupported("a PDF stream has bytes after its data");
    return content.str();
  } catch (const LimitExceeded&) {
    throw Unsupported("the PDF's metadata and object streams unpack to more than 256 MiB, which is the limit");
  }
}

std::optional<std::string> Editor::content_of(QPDFObjGen stream) {
  const Stream found = stream_at(place_of(stream));
  return found.is_plain ? std::optional(unpack(found)) : std::nullopt;
}

const Editor::ObjectStream& Editor::object_stream(int number) {
  if (const auto known = object_streams_.find(number); known != object_streams_.end()) return known->second;
  if (std::exchange(is_reading_object_stream_, true))
    throw Unsupported("the length of a PDF object stream lies in another one");
  const QPDFObjGen object(number, 0);
  std::optional<std::string> content = content_of(object);
  if (!content) throw Unsupported("a PDF object stream has an unusual filter");
  ObjectStream stream{std::move(*content), number_in(place_of(object), "/First"), {}};
  std::string_view header = slice(stream.content, 0, stream.first, "an object stream's header");
  for (u64 count = number_in(place_of(object), "/N"); count > 0; --count) {
    const u64 member = number_of(take_token(header));
    stream.members.emplace_back(member, number_of(take_token(header)));
  }
  require(trim(header).empty(), "a PDF object stream has more objects than it says");
  is_reading_object_stream_ = false;
  return object_streams_[number] = std::move(stream);
}

class Editor::Writer {
 public:
  Writer(Editor& editor, std::optional<int> level) : editor_(editor), level_(level) {}

  Blob run(const Changes& changes) {
    for (const auto& [place, value] : changes.values) set(place, value);
    for (const auto& [object, content] : changes.streams)
      set_content(editor_.stream_at(editor_.place_of(object)), content);
    for (auto& [number, splices] : splices_) {
      if (number != 0) write_object_stream(number, splices);
    }
    const auto move = splices_[0].moves();
    for (const std::string_view field : editor_.table_offsets_)
      set({0, field}, fmt::format("{:010}", move(number_of(field))));
    if (!editor_.has_table_) write_cross_reference_stream(move);
    set({0, editor_.start_field_}, std::to_string(move(editor_.start_)));
    return splices_[0].apply(editor_.bytes_);
  }

 private:
  std::string_view text_of(int stream) const {
    return stream == 0 ? editor_.text_ : editor_.object_stream(stream).content;
  }

  void set(const Place& place, std::string value) {
    splices_[place.object_stream].replace(offset_in(text_of(place.object_stream), place.text), place.text.size(),
                                          std::move(value));
  }

  // pdfTeX pads a number with spaces to a fixed width, so they go with it.
  void set_number(const Place& dictionary, const std::string& key, u64 number) {
    Place place = *editor_.find(dictionary, key);
    const std::string_view text = text_of(place.object_stream);
    const u64 start = offset_in(text, place.text);
    if (place.object_stream != 0) return set(place, std::to_string(number));
    place.text = text.substr(start, text.find_first_not_of(' ', start + place.text.size()) - start);
    set(place, fmt::format("{} ", number));
  }

  void set_content(const Stream& stream, std::string content) {
    if (stream.is_compressed) content = codecs::encode_zlib(Blob(std::move(content)), level_).str();
    set_number(stream.dictionary, "/Length", content.size());
    set({0, stream.data}, std::move(content));
  }

  void write_object_stream(int number, const Splices& splices) {
    const ObjectStream& old = editor_.object_stream(number);
    const auto move = splices.moves();
    std::string header;
    for (const auto& [member, offset] : old.members)
      header += fmt::format("{} {} ", member, move(old.first + offset) - old.first);
    const Stream stream = editor_.stream_at(editor_.place_of(QPDFObjGen(number, 0)));
    set_number(stream.dictionary, "/First", header.size());
    set_content(stream, header + splices.apply(Blob(old.content)).from(old.first).str());
  }

  // A row is a type, an offset or the number of an object stream, and a generation or an index.
  void write_cross_reference_stream(const std::function<u64(u64)>& move) {
    constexpr size_t offset_width = 4;
    const auto entries = entries_of(editor_.trailer_.text);
    if (!entries.contains("/W") || !entries.contains("/Length") || entries.at("/Length").ends_with('R'))
      throw Malformed("the PDF's cross-reference stream lacks its widths or its length");
    std::string_view widths = entries.at("/W").substr(1);
    const std::array width{number_of(take_token(widths)), number_of(take_token(widths)), number_of(take_token(widths))};
    std::string_view header = editor_.text_.substr(editor_.start_);
    QPDFObjectHandle object = editor_.objects_->getObjectByID(static_cast<int>(number_of(take_token(header))), 0);
    const Stream stream = editor_.stream_at(editor_.trailer_);
    if (!object.isStream() || std::ranges::max(width) > 8 || width[1] == 0 ||
        (stream.is_compressed && !contains(entries.at("/Filter"), "/FlateDecode")) ||
        object.getDict().getKey("/Filter").isArray())
      throw Unsupported("the PDF's cross-reference stream is of an unusual kind");
    editor_.unpack(stream);  // qpdf does not check zlib's checksum.
    const std::shared_ptr<Buffer> data = object.getStreamData();
    std::string rows;
    for (Cursor old({reinterpret_cast<const char*>(data->getBuffer()), data->getSize()}, "a cross-reference");
         !old.done();) {
      const std::string_view type = old.take(width[0]);
      const u64 value = load_word(old.take(width[1]), 0, width[1], big);
      if (value > UINT32_MAX) throw Unsupported("a cross-reference of the PDF points far outside the file");
      rows += type;
      append_word(rows, offset_width, type.empty() || load_word(type, 0, type.size(), big) == 1 ? move(value) : value,
                  big);
      rows += old.take(width[2]);
    }
    set({0, entries.at("/W")}, fmt::format("[{} {} {}]", width[0], offset_width, width[2]));
    // The old parameters have the width of a row.
    if (entries.contains("/DecodeParms") && entries.at("/DecodeParms") != "null")
      set({0, entries.at("/DecodeParms")}, " null ");
    set_content(stream, std::move(rows));
  }

  Editor& editor_;
  std::optional<int> level_;
  std::map<int, Splices> splices_;  // by the object stream, or 0 for the file
};

Blob Editor::write(const Changes& changes) { return Writer(*this, changes.level).run(changes); }

}  // namespace canon::pdf
