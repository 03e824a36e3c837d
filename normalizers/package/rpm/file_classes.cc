// rpm records what libmagic says of each file, and that quotes build-ids, dates and sizes.
#include <magic.h>
#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#include <unordered_map>

#include "formats/binary/elf/reader.h"
#include "normalizers/package/rpm/rpm_passes.h"
#include "support/os/file.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon::rpm {
namespace {

// libmagic reads the start of a file and, through a descriptor only, its end. It is never asked to unpack anything.
std::string ask_libmagic(const Blob& content) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  static const std::unique_ptr<magic_set, decltype(&magic_close)> magic(
      magic_open(MAGIC_NO_CHECK_COMPRESS | MAGIC_NO_CHECK_TOKENS), magic_close);
  static const bool loaded = magic && magic_load(magic.get(), nullptr) == 0;
  if (!loaded) throw Failure("libmagic cannot load its database (--skip rpm.file-class does without)");
  const Descriptor file(::memfd_create("canon", MFD_CLOEXEC));
  if (!file.is_open()) fail_with_errno("cannot make a file for libmagic");
  const u64 tail = content.size() - std::min(content.size(), mib);
  file.write_at(0, content.head(mib), "cannot make a file for libmagic");
  file.write_at(tail, content.from(tail).str(), "cannot make a file for libmagic");
  const char* text = magic_descriptor(magic.get(), file.number());
  return text != nullptr ? text : "";
}

std::string refreshed(std::string old, const Blob& content) {
  static const Regex build_id(R"((BuildID\[[^\]]*\]=)[0-9a-f]+)");
  static const Regex inner_stream(R"((?s)(.* \()\w+ compressed data.*\))");
  static const Regex stated_size(R"(, original size modulo 2\^32 \d+)");
  static const Regex may_be_stale(R"(\d\d:\d\d:\d\d|compressed data|Zip archive)");
  if (elf::has_magic(content.head(SELFMAG))) {
    const elf::Reader file(content);
    if (const auto id = file.build_id()) build_id.replace_first(old, "\\1" + hex(id->value));
    return old;
  }
  if (!may_be_stale.occurs_in(old)) return old;
  std::string text = ask_libmagic(content);
  if (!stated_size.occurs_in(old)) stated_size.replace_first(text, "");
  const auto outer = inner_stream.match(old);  // as in "ASCII text (gzip compressed data, from Unix)"
  return outer ? std::string((*outer)[1]) + text + ")" : text;
}

void refresh_classes(Rpm& package) {
  Header& header = package.header;
  const std::vector<size_t> data_owners = find_data_owners(header);
  const std::vector<cpio::Entry*> entries = entries_by_file(package);
  std::vector<bool> edited(data_owners.size());
  for (size_t i = 0; i < data_owners.size(); ++i)
    edited[data_owners[i]] = edited[data_owners[i]] || package.is_normalized[i];
  if (std::ranges::count(edited, true) == 0) return;

  std::vector<std::string>& dictionary = header.tags.at(RPMTAG_CLASSDICT).strings;
  std::vector<std::string> texts;
  std::unordered_map<std::string, u64> known;
  const std::span<u64> classes = header.numbers(RPMTAG_FILECLASS);
  for (size_t i = 0; i < classes.size(); ++i) {
    require(classes[i] < dictionary.size(), "a file's class is not in its header");
    std::string text = dictionary[classes[i]];
    if (edited[data_owners[i]]) text = refreshed(std::move(text), entries[data_owners[i]]->data);
    classes[i] = known.try_emplace(text, texts.size()).first->second;
    if (classes[i] == texts.size()) texts.push_back(std::move(text));
  }
  if (!texts.empty()) dictionary = std::move(texts);
}

}  // namespace

void refresh_file_classes(Rpm& package, const Context& context) {
  if (context.policy.enables(no_class_pass.name) || package.header.strings(RPMTAG_CLASSDICT).empty()) return;
  track_tags(package.header, Tags{RPMTAG_CLASSDICT, RPMTAG_FILECLASS}, context.edits, "Classdict",
             [&] { refresh_classes(package); });
}

}  // namespace canon::rpm
