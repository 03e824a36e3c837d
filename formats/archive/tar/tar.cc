#include "formats/archive/tar/tar.h"

#include <fmt/core.h>

#include "formats/archive/tar/header.h"
#include "support/bytes/spool.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::tar {
namespace {

constexpr char long_name = 'L';
constexpr char long_link = 'K';
constexpr char pax_header = 'x';
constexpr u64 record_size = 20 * block_size;
constexpr u64 largest_extension = 16 * mib;
constexpr std::string_view sparse_name_key = "GNU.sparse.name";

// What the pseudo-entries in front of an entry say about it.
struct Extensions {
  std::optional<std::string> name;
  std::optional<std::string> link;
  std::optional<std::vector<Record>> records;
  bool any() const { return name || link || records; }
};

bool has_data(const Entry& entry) { return entry.type < hard_link || entry.type > fifo; }

u64 record_number(const Record& record) {
  const std::optional<u64> value = parse_number(record.value);
  require(value && *value < u64{1} << 56U, "a pax record has a corrupt number");
  return value.value_or(0);
}

// Returns whether a field now holds all that the record says.
bool absorb(Entry& entry, const Record& record) {
  const std::string& key = record.key;
  if (record.value.empty() && is_one_of(key, {"path", "linkpath", "size", "uid", "gid", "mtime"})) {
    throw Unsupported("a pax record unsets a header field");
  }
  if (key.starts_with("GNU.sparse.")) entry.sparse = true;
  if (key == "mtime") {
    const bool negative = record.value.starts_with('-');
    const std::string whole = record.value.substr(negative ? 1 : 0, record.value.find('.') - (negative ? 1 : 0));
    entry.time = static_cast<i64>(record_number({key, whole})) * (negative ? -1 : 1);
    return !contains(record.value, ".");
  }
  if (key == "path")
    entry.name = record.value;
  else if (key == "linkpath")
    entry.link = record.value;
  else if (key == "uname")
    entry.owner.user = record.value;
  else if (key == "gname")
    entry.owner.group = record.value;
  else if (key == "uid")
    entry.owner.uid = record_number(record);
  else if (key == "gid")
    entry.owner.gid = record_number(record);
  else if (key == "size")
    entry.stated_size = record_number(record);
  else
    return false;
  require(until_nul(record.value) == record.value, "a pax record has a NUL in a name");
  return true;
}

void apply(const Extensions& extensions, Entry& entry) {
  if (extensions.name) entry.name = *extensions.name;
  if (extensions.link) entry.link = *extensions.link;
  if (!extensions.records) return;
  // Readers disagree on which of two such headers wins.
  if (extensions.name || extensions.link) throw Unsupported("an entry has both pax and GNU extensions");
  entry.had_pax_header = true;
  for (const Record& record : *extensions.records) {
    if (!absorb(entry, record)) entry.records.push_back(record);
  }
  entry.records.shrink_to_fit();
  const auto real_name = std::ranges::find(entry.records, sparse_name_key, &Record::key);
  if (real_name != entry.records.end()) entry.name = real_name->value;
  if (entry.dialect != Dialect::posix && !entry.slack.empty())
    throw Unsupported("a pax header precedes an old GNU one");
  entry.dialect = Dialect::posix;
}

class Reader {
 public:
  explicit Reader(Blob bytes) : bytes_(std::move(bytes)) {}

  std::optional<Entry> next() {
    Extensions extensions;
    for (;;) {
      if (!extensions.any() && at_ > 0 && !fits(at_, block_size, bytes_.size()) && bytes_.from(at_).is_zero()) {
        has_end_marker_ = false;
        return std::nullopt;
      }
      const std::string block = take_block();
      if (all_zero(block)) {
        require(!extensions.any(), "a long name or pax header describes no entry");
        return std::nullopt;
      }
      Entry entry = parse_header(block);
      if (read_extension(entry, extensions)) continue;
      apply(extensions, entry);
      entry.is_v7_directory = entry.is_v7_directory && entry.name.ends_with('/');
      if (entry.type == old_sparse) read_sparse_map(entry);
      if (has_data(entry))
        read_data(entry);
      else if (entry.stated_size != 0 && entry.type != directory)
        throw Unsupported("a link or device has a size");
      return entry;
    }
  }

  bool has_end_marker() const { return has_end_marker_; }
  Blob trailer() const {
    const Blob rest = bytes_.from(at_);
    return rest.is_zero() ? Blob() : rest.from(common_prefix(rest, Blob::zeros(rest.size())) / block_size * block_size);
  }

 private:
  std::string take_block() {
    require(fits(at_, block_size, bytes_.size()), "the tar archive is truncated");
    return bytes_.read(std::exchange(at_, at_ + block_size), block_size, "a header block");
  }

  void read_data(Entry& entry) {
    const u64 size = std::exchange(entry.stated_size, 0);
    require(fits(at_, size, bytes_.size()), "the tar archive is truncated");
    entry.data = bytes_.slice(at_, size, "an entry's data");
    const Blob padding = bytes_.slice(at_ + size, std::min(padding_to(size, block_size), bytes_.size() - at_ - size));
    require(padding.size() == padding_to(size, block_size) || padding.is_zero(), "the tar archive is truncated");
    if (!padding.is_zero()) entry.padding = padding;
    at_ += size + padding.size();
  }

  bool read_extension(Entry& entry, Extensions& extensions) {
    if (entry.type != long_name && entry.type != long_link && entry.type != pax_header) return false;
    require(entry.stated_size <= largest_extension, "a long name or pax header is larger than 16 MiB");
    read_data(entry);
    if (!entry.padding.empty() || !entry.slack.empty())
      throw Unsupported("a long name or pax header holds stray bytes");
    const std::string text = entry.data.str();
    if (entry.type == pax_header) {
      if (extensions.records) throw Unsupported("an entry has two pax headers");
      extensions.records = parse_records(text);
      return true;
    }
    std::optional<std::string>& value = entry.type == long_name ? extensions.name : extensions.link;
    if (value) throw Unsupported("an entry has two long names");
    value = until_nul(text);
    if (!all_zero(std::string_view(text).substr(value->size()))) throw Unsupported("a long name holds stray bytes");
    return true;
  }

  // The map of a sparse file is kept as raw bytes, in Entry::slack. A flag in each block says whether another follows.
  void read_sparse_map(Entry& entry) {
    constexpr size_t flag_in_header = 482;
    constexpr size_t flag_in_extension = 504;
    entry.sparse = true;
    for (bool more = !entry.slack.empty() && entry.slack[flag_in_header] != '\0'; more;) {
      const std::string block = take_block();
      entry.slack += block;
      more = block[flag_in_extension] != '\0';
    }
  }

  Blob bytes_;
  u64 at_ = 0;
  bool has_end_marker_ = true;
};

void append_extension(BlobBuilder& out, const Entry& entry, char type, const std::string& text) {
  Entry header;
  header.type = type;
  header.dialect = entry.dialect == Dialect::posix ? Dialect::posix : Dialect::gnu;
  header.mode = 0644;
  if (type != pax_header) header.owner = {0, 0, "root", "root"};
  out.append(format_header(header, type == pax_header ? "././@PaxHeader" : "././@LongLink", text.size()));
  out.append(text);
  out.pad_to(block_size);
}

// The entry's own records, after those for the fields that do not fit a ustar header.
std::vector<Record> records_for(const Entry& entry, std::string_view name, u64 size) {
  std::vector<Record> records;
  const auto add_if = [&](bool needed, const char* key, const auto& value) {
    if (needed) records.push_back({key, fmt::format("{}", value)});
  };
  const bool has_fraction = std::ranges::count(entry.records, "mtime", &Record::key) > 0;
  add_if(name.size() > name_width && !ustar_split(name), "path", name);
  add_if(entry.link.size() > name_width, "linkpath", entry.link);
  add_if(size > largest_octal_size, "size", size);
  add_if(entry.owner.uid > largest_octal_id, "uid", entry.owner.uid);
  add_if(entry.owner.gid > largest_octal_id, "gid", entry.owner.gid);
  add_if(entry.owner.user.size() >= owner_name_width, "uname", entry.owner.user);
  add_if(entry.owner.group.size() >= owner_name_width, "gname", entry.owner.group);
  add_if(!has_fraction && static_cast<u64>(entry.time) > largest_octal_size, "mtime", entry.time);
  records.insert(records.end(), entry.records.begin(), entry.records.end());
  return records;
}

void append_entry(BlobBuilder& out, const Entry& entry) {
  const u64 size = has_data(entry) ? entry.data.size() : entry.stated_size;
  std::string name = entry.name;
  if (std::ranges::count(entry.records, sparse_name_key, &Record::key) > 0) {
    name = join_path("./GNUSparseFile.0", base_name(name)).substr(0, name_width);
  }
  if (entry.dialect != Dialect::posix) {
    if (entry.link.size() > name_width) append_extension(out, entry, long_link, entry.link + '\0');
    if (name.size() > name_width) append_extension(out, entry, long_name, name + '\0');
  } else if (const auto records = records_for(entry, name, size); !records.empty()) {
    append_extension(out, entry, pax_header, format_records(records));
  }
  out.append(format_header(entry, name, size));
  out.append(entry.data);
  if (entry.padding.size() == padding_to(entry.data.size(), block_size)) out.append(entry.padding);
  out.pad_to(block_size);
}

bool is_unchanged(const Archive& archive) {
  if (archive.original_bytes.empty()) return false;
  Reader reader(archive.original_bytes);
  return std::ranges::all_of(archive.entries, [&](const Entry& entry) { return reader.next() == entry; }) &&
         !reader.next();
}

}  // namespace

Archive read(const Blob& bytes, SizeBudget& budget) {
  Archive archive = read_maybe_unterminated(bytes, budget);
  require(archive.has_end_marker, "the tar archive is truncated");
  return archive;
}

Archive read_maybe_unterminated(const Blob& bytes, SizeBudget& budget) {
  Archive archive;
  archive.entries = budget.collect_members<Entry>(bytes.size() / block_size, [&](const auto& visit) {
    Reader reader(bytes);
    while (std::optional<Entry> entry = reader.next()) visit(std::move(*entry));
    archive.trailer = reader.trailer();
    archive.has_end_marker = reader.has_end_marker();
  });
  archive.original_bytes = bytes;
  return archive;
}

Blob write(const Archive& archive) {
  if (is_unchanged(archive)) return archive.original_bytes;
  BlobBuilder out;
  for (const Entry& entry : archive.entries) append_entry(out, entry);
  out.append(std::string(2 * block_size, '\0'));
  out.pad_to(record_size);
  out.append(archive.trailer);
  return out.finish();
}

}  // namespace canon::tar
