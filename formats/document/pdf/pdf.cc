#include "formats/document/pdf/pdf.h"

#include "formats/document/pdf/editor.h"
#include "support/text/text.h"

namespace canon::pdf {

struct Layout {
  explicit Layout(const Blob& bytes) : editor(bytes) {}
  Editor editor;
  std::vector<Place> dates;
  std::vector<Place> file_names;
  std::vector<QPDFObjGen> metadata;
  std::optional<Place> id;
  std::set<QPDFObjGen> strings;  // the objects that consist of such a value
};

namespace {

// qpdf has exceptions of its own for bad input. Readers repair much damage, so such a file is only declined.
template <class Error = Unsupported>
auto translating(const auto& work) {
  constexpr std::string_view start = std::is_same_v<Error, Bug> ? "" : "the PDF is damaged: ";
  try {
    return work();
  } catch (const Unsupported&) {
    throw;
  } catch (const Failure&) {
    throw;
  } catch (const QPDFExc& error) {
    throw Error(fmt::format("{}{}", start, error.getMessageDetail()));
  } catch (const std::runtime_error& error) {
    throw Error(fmt::format("{}{}", start, error.what()));
  } catch (const std::logic_error& error) {
    throw Error(fmt::format("{}{}", start, error.what()));
  }
}

class Finder {
 public:
  explicit Finder(Document& document) : document_(document), layout_(*document.layout), editor_(layout_.editor) {}

  void run() {
    QPDFObjectHandle trailer = editor_.objects().getTrailer();
    add_dates(trailer, editor_.trailer(), "/Info");
    const std::optional<Place> id = editor_.find(editor_.trailer(), "/ID");
    if (id && is_id(trailer.getKey("/ID"))) {
      layout_.id = id;
      document_.id = Value{std::string(id->text)};
    }
    // No stream lies in an object stream, and qpdf needs kilobytes for each object that it has read.
    for (const auto& [number, entry] : editor_.objects().getXRefTable()) {
      QPDFObjectHandle object =
          entry.getType() == 1 ? editor_.objects().getObjectByObjGen(number) : QPDFObjectHandle::newNull();
      if (!object.isStream()) continue;
      QPDFObjectHandle keys = object.getDict();
      if (keys.hasKey("/PTEX.FileName") || keys.hasKey("/PTEX.InfoDict")) {
        const Place place = editor_.place_of(object.getObjGen());
        add_string(keys, place, "/PTEX.FileName", document_.file_names, layout_.file_names);
        add_dates(keys, place, "/PTEX.InfoDict");
      }
      if (!keys.isDictionaryOfType("/Metadata", "/XML")) continue;
      if (std::optional<std::string> content = editor_.content_of(object.getObjGen())) {
        layout_.metadata.push_back(object.getObjGen());
        document_.metadata.push_back({std::move(*content)});
      }
    }
  }

 private:
  static bool is_id(QPDFObjectHandle id) {
    const auto is_string = [](QPDFObjectHandle half) { return half.isString() && !half.isIndirect(); };
    return id.isArray() && !id.isIndirect() && id.getArrayNItems() == 2 &&
           std::ranges::all_of(id.getArrayAsVector(), is_string);
  }

  void add_string(QPDFObjectHandle& keys, const Place& dictionary, const std::string& key, std::vector<Value>& values,
                  std::vector<Place>& places) {
    QPDFObjectHandle value = keys.getKey(key);
    const std::optional<Place> place = value.isString() ? editor_.find(dictionary, key) : std::nullopt;
    if (!place || !seen_.insert(place->text.data()).second) return;
    if (value.isIndirect()) layout_.strings.insert(value.getObjGen());
    values.push_back({value.getUTF8Value()});
    places.push_back(*place);
  }

  void add_dates(QPDFObjectHandle& keys, const Place& dictionary, const std::string& key) {
    QPDFObjectHandle info = keys.getKey(key);
    const std::optional<Place> place = info.isDictionary() ? editor_.find(dictionary, key) : std::nullopt;
    for (const char* date : {"/CreationDate", "/ModDate", "/Creator"}) {
      if (place) add_string(info, *place, date, document_.dates, layout_.dates);
    }
  }

  Document& document_;
  Layout& layout_;
  Editor& editor_;
  std::set<const char*> seen_;
};

std::string_view view_of(const std::shared_ptr<Buffer>& buffer) {
  return {reinterpret_cast<const char*>(buffer->getBuffer()), buffer->getSize()};
}

// An object as qpdf reads it, without the values that may change.
std::string meaning_of(QPDFObjectHandle object, bool is_inside = false) {
  if (is_inside && object.isIndirect()) return object.unparse();
  if (object.isStream()) return meaning_of(object.getDict());
  if (!object.isDictionary()) return object.unparseResolved();
  std::string text = "<<";
  for (const auto& [key, value] : object.getDictAsMap()) {
    if (!is_one_of(key, {"/CreationDate", "/ModDate", "/Creator", "/PTEX.FileName", "/Length"}))
      text += key + " " + meaning_of(value, true);
  }
  return text + ">>";
}

// The objects that have to be compared one by one. Those in an object stream that has kept its bytes do not.
std::vector<QPDFObjectHandle> objects_to_compare(QPDF& before, QPDF& after) {
  const auto raw = [](QPDF& file, int number) { return file.getObjectByID(number, 0).getRawStreamData(); };
  const auto meaning = [](const auto& row) {
    const bool is_packed = row.second.getType() == 2;
    return std::tuple(row.first, is_packed ? row.second.getObjStreamNumber() : 0,
                      is_packed ? row.second.getObjStreamIndex() : 0);
  };
  const std::map<QPDFObjGen, QPDFXRefEntry> table = before.getXRefTable();
  if (!std::ranges::equal(table, after.getXRefTable(), {}, meaning, meaning))
    throw Bug("qpdf finds other objects in the result");
  std::map<int, bool> is_rewritten{{0, true}};
  std::vector<QPDFObjectHandle> objects;
  for (const auto& row : table) {
    const auto [holder, is_new] = is_rewritten.try_emplace(std::get<1>(meaning(row)));
    if (is_new) holder->second = view_of(raw(before, holder->first)) != view_of(raw(after, holder->first));
    if (holder->second) objects.push_back(before.getObjectByObjGen(row.first));
  }
  return objects;
}

void confirm_objects(const Document& document, QPDF& before, QPDF& after) {
  std::map<QPDFObjGen, std::string_view> contents;
  std::set<QPDFObjGen> values = document.layout->strings;
  for (size_t i = 0; i < document.metadata.size(); ++i) {
    if (document.metadata[i].is_set) contents[document.layout->metadata[i]] = document.metadata[i].text;
  }
  std::vector<QPDFObjectHandle> objects = objects_to_compare(before, after);
  const auto holds_objects = [](QPDFObjectHandle& object) {
    return object.isStreamOfType("/ObjStm") || object.isStreamOfType("/XRef");
  };
  for (QPDFObjectHandle& object : objects) {
    if (holds_objects(object) || contents.contains(object.getObjGen()))
      values.insert(object.getDict().getKey("/Length").getObjGen());
  }
  for (QPDFObjectHandle& old : objects) {
    QPDFObjectHandle now = after.getObjectByObjGen(old.getObjGen());
    bool is_same = old.getTypeCode() == now.getTypeCode();
    if (is_same && !holds_objects(old) && !values.contains(old.getObjGen())) {
      const auto content = contents.find(old.getObjGen());
      is_same = meaning_of(old) == meaning_of(now) &&
                (content != contents.end()
                     ? view_of(now.getStreamData()) == content->second
                     : !old.isStream() || view_of(old.getRawStreamData()) == view_of(now.getRawStreamData()));
    }
    if (!is_same) throw Bug(fmt::format("qpdf reads another object {} from the result", old.getObjectID()));
  }
  if (before.getTrailer().getKey("/Root").unparse() != after.getTrailer().getKey("/Root").unparse())
    throw Bug("qpdf reads another catalog from the result");
}

}  // namespace

Document read(const Blob& bytes) {
  if (bytes.size() > gib) throw Unsupported("the PDF is larger than 1 GiB, which is the limit");
  Document document;
  document.bytes = bytes.loaded();
  // A signature names the ranges that it covers, and cannot lie in a compressed stream.
  if (contains(document.bytes.view(), "/ByteRange")) throw Unsupported("the PDF is signed");
  translating([&] {
    document.layout = std::make_shared<Layout>(document.bytes);
    Finder(document).run();
    // TeX's packages often repeat a key, and pdfunite miscounts the objects. Neither does any harm.
    for (const QPDFExc& warning : document.layout->editor.objects().getWarnings()) {
      const std::string& text = warning.getMessageDetail();
      if (!contains(text, "duplicated key") && !contains(text, "reported number of objects")) throw Malformed(text);
    }
  });
  return document;
}

Blob write(const Document& document) {
  Layout& layout = *document.layout;
  Editor::Changes changes{{}, {}, document.level};
  const auto add_strings = [&](const std::vector<Value>& values, const std::vector<Place>& places) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].is_set)
        changes.values.emplace_back(places[i], QPDFObjectHandle::newUnicodeString(values[i].text).unparse());
    }
  };
  add_strings(document.dates, layout.dates);
  add_strings(document.file_names, layout.file_names);
  if (document.id && document.id->is_set)
    changes.values.emplace_back(*layout.id, fmt::format("[<{0}> <{0}>]", document.id->text));
  for (size_t i = 0; i < document.metadata.size(); ++i) {
    if (document.metadata[i].is_set) changes.streams[layout.metadata[i]] = document.metadata[i].text;
  }
  if (changes.values.empty() && changes.streams.empty()) return document.bytes;
  return translating([&] { return layout.editor.write(changes); });
}

void confirm(const Document& document, const Blob& output) {
  const Blob loaded = output.loaded();
  translating<Bug>([&] { confirm_objects(document, document.layout->editor.objects(), *open(loaded.view())); });
}

}  // namespace canon::pdf
