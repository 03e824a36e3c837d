#include "normalizers/binary/go_build_id.h"

#include "formats/binary/elf/reader.h"
#include "support/text/regex.h"

namespace canon {
namespace {

struct Id {
  u64 offset;
  std::string text;
};

// An id that a user has set with -buildid may mean something, so only Go's own shape counts.
std::optional<Id> find_id(const Blob& file) {
  constexpr u32 note_type = 4;
  constexpr std::string_view marker = "\xFF Go build ID: \"";
  static const Regex shape(R"([\w-]{20}(?:/[\w-]{20}){1,3})");
  const std::string head = file.head(elf::has_magic(file.head(4)) ? 0 : 32 * kib);
  std::optional<Id> id;
  if (const size_t at = head.find(marker); at != std::string::npos) {
    const u64 start = at + marker.size();
    id = {start, head.substr(start, head.find('"', start) - start)};
  } else if (head.empty() && !file.empty()) {
    const elf::Reader program(file);
    for (const elf::Note& note : program.notes()) {
      if (note.owner == "Go" && note.type == note_type) id = {note.offset, std::string(note.value)};
    }
  }
  return id && shape.matches(id->text) ? id : std::nullopt;
}

// `digits` has to be long enough.
Blob with_id(const Blob& file, const Id& id, std::string_view digits) {
  std::string text = id.text;
  for (size_t i = 0; i < text.size(); ++i) text[i] = text[i] == '/' ? '/' : digits.at(i);
  return text == id.text ? file : file.patched(id.offset, std::move(text));
}

void edit_id(Blob& file, Edits& edits, const std::function<Blob(const Id&, const Blob& blank)>& step) {
  const std::optional<Id> id = find_id(file);
  if (!id) return;
  edits.track(
      "Go build id", [&] { return Edits::Value(file.read(id->offset, id->text.size())); },
      [&] { file = step(*id, with_id(file, *id, std::string(id->text.size(), '0'))); });
}

}  // namespace

void forget_go_build_id(Blob& file, Edits& edits) {
  edit_id(file, edits, [](const Id&, const Blob& blank) { return blank; });
}

void force_go_build_id(Blob& file, const Context& context, const std::function<Blob(const Blob&)>& without_other_ids) {
  if (context.policy.runs(go_id_pass)) return;
  edit_id(file, context.edits, [&](const Id& id, const Blob& blank) {
    return with_id(file, id, base64url(digest(Hash::sha512, without_other_ids(blank))));
  });
}

}  // namespace canon
