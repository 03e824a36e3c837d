// The times in squashfs and ISO 9660 images. The files inside stay as they are.
#include "formats/archive/iso.h"
#include "formats/archive/squashfs/layout.h"
#include "normalizers/engine/registry.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr PassInfo squashfs_pass{"squashfs.time", "set the time of the image", Effect::preserves, since_form_2};
constexpr PassInfo squashfs_files_pass{"squashfs.mtime", "set the times of the files", Effect::preserves, since_form_2};
constexpr PassInfo iso_pass{"iso.time", "set the volume's dates, unless it is bootable", Effect::preserves,
                            since_form_2};
constexpr PassInfo iso_files_pass{"iso.mtime", "set the times of the files", Effect::preserves, since_form_2};

// A cache that records its source's time would become stale or current, and canon cannot rewrite it inside an image.
std::optional<Refusal> refusal_for_caches(const std::vector<libarchive::Entry>& entries) {
  const auto cache = std::ranges::find_if(entries, [](const libarchive::Entry& entry) {
    const std::string name = entry.name.value_or("");
    return name.ends_with(".pyc") || name.ends_with(".elc") || name.ends_with("__init.class") ||
           (name.ends_with(".go") && contains(name, "ccache/"));
  });
  if (cache == entries.end()) return std::nullopt;
  return Refusal{fmt::format("the cache {} depends on the time of its source", *cache->name), {}};
}

void fix_squashfs_time(squashfs::Image& image, const Context& context) {
  context.edits.track(
      "time", [&] { return Edits::Value(image.time()); },
      [&] { image.set_time(static_cast<u64>(context.clock.fix(image.time()))); });
}

std::optional<Refusal> fix_squashfs_files(squashfs::Image& image, const Context& context) {
  constexpr int usual_level = 9;
  if (auto refusal = refusal_for_caches(squashfs::list(image, nullptr))) return refusal;
  const auto times = [&] {
    Edits::Value value;
    for (const squashfs::Inode& inode : image.files) value.add(image.time_of(inode));
    return value;
  };
  context.edits.track("times of the files", times, [&] {
    for (const squashfs::Inode& inode : image.files)
      image.set_time_of(inode, static_cast<u64>(context.clock.fix(image.time_of(inode))));
  });
  context.edits.reencode("compression of the tables");
  image.is_reencoded = true;
  image.level = context.policy.level_or(usual_level);
  image.keeps_padding = !context.policy.stores();
  return std::nullopt;
}

std::optional<Refusal> decline_squashfs(const squashfs::Image& image, const Policy& /*policy*/) {
  if (image.bytes.from(load<u64>(image.superblock, squashfs::at::used)).is_zero()) return std::nullopt;
  return Refusal{"the squashfs image has bytes after its end, such as a signature or a tree of hashes", {}};
}

void confirm_squashfs(const squashfs::Image& image, const Blob& /*input*/, const Blob& output) {
  const auto again =
      if_readable([&] { return squashfs::list(squashfs::read(output, SizeBudget::unlimited()), nullptr); });
  const auto meaning = [](const libarchive::Entry& entry) {
    return std::tie(entry.name, entry.link, entry.size, entry.mode, entry.time);
  };
  if (!again || !std::ranges::equal(squashfs::list(image, nullptr), *again, {}, meaning, meaning))
    throw Bug("the result would list other files");
}

std::vector<libarchive::Entry> list_iso(const Blob& bytes) {
  std::vector<libarchive::Entry> entries;
  libarchive::read(bytes, libarchive::Kind::iso, nullptr,
                   [&](libarchive::Entry entry) { entries.push_back(std::move(entry)); });
  return entries;
}

template <bool of_volume>
std::optional<Refusal> fix_iso(iso::Image& image, const Context& context) {
  if (of_volume && image.is_bootable)
    return Refusal{"the image may be bootable, and GRUB finds it by the volume's dates", {}};
  if (auto refusal = of_volume ? std::nullopt : refusal_for_caches(list_iso(image.bytes))) return refusal;
  const auto times = [&] {
    Edits::Value value;
    for (const iso::Stamp& stamp : image.stamps) value.add(stamp.is_of_volume == of_volume ? stamp.bytes : "");
    return value;
  };
  context.edits.track(of_volume ? "dates of the volume" : "times of the files", times, [&] {
    for (iso::Stamp& stamp : image.stamps) {
      const std::optional<i64> time = stamp.is_of_volume == of_volume ? stamp.time() : std::nullopt;
      if (time) stamp.set(context.clock.fix(*time));
    }
  });
  return std::nullopt;
}

void confirm_iso(const iso::Image& /*image*/, const Blob& input, const Blob& output) {
  const auto again = if_readable([&] { return list_iso(output); });
  const auto meaning = [](const libarchive::Entry& entry) {
    return std::tie(entry.name, entry.link, entry.size, entry.mode);
  };
  if (!again || !std::ranges::equal(list_iso(input), *again, {}, meaning, meaning))
    throw Bug("libarchive would list other files in the result");
}

// An image starts with zeros, Apple's partition map or a boot sector. Other files need not be read any further.
bool sniff_iso(const Head& head) {
  return head.bytes.size() == kib &&
         (all_zero(head.bytes) || head.bytes.starts_with("ER") || head.bytes.substr(510, 2) == "\x55\xAA") &&
         iso::has_magic(head.file);
}

}  // namespace

Handler squashfs_handler() {
  return make_handler<squashfs::Image>({
      .name = "squashfs",
      .sniff = [](const Head& head) { return squashfs::has_magic(head.bytes); },
      .read = squashfs::read,
      .write = squashfs::write,
      .passes = {{squashfs_pass, always<fix_squashfs_time>}, {squashfs_files_pass, fix_squashfs_files}},
      .decline = decline_squashfs,
      .confirm = confirm_squashfs,
      .forms = since_form_2,
  });
}

Handler iso_handler() {
  return make_handler<iso::Image>({
      .name = "iso",
      .sniff = sniff_iso,
      .read = iso::read,
      .write = iso::write,
      .passes = {{iso_pass, fix_iso<true>}, {iso_files_pass, fix_iso<false>}},
      .confirm = confirm_iso,
      .forms = since_form_2,
  });
}

}  // namespace canon
