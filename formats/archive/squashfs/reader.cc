#include <sys/stat.h>

#include <set>

#include "formats/archive/squashfs/layout.h"
#include "formats/codecs/codecs.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon::squashfs {
namespace {

constexpr u32 no_fragment = UINT32_MAX;

u64 block_count(const Image& image, const Inode& file) {
  const u64 block_size = load<u32>(image.superblock, at::block_size);
  return file.size / block_size + (file.fragment == no_fragment && file.size % block_size != 0 ? 1 : 0);
}

void read_directory(Image& image, Cursor& cursor, Inode& inode) {
  const auto take_pointer = [&] {
    image.inodes.pointers[cursor.position()] = 4;
    return cursor.next<u32>();
  };
  const bool is_extended = inode.type > 7;
  if (is_extended) inode.size = load<u32>(cursor.take(8), 4);
  const u64 position = take_pointer();
  cursor.take(4);
  const auto size_or_count = cursor.next<u16>();
  if (!is_extended) inode.size = size_or_count;
  const auto offset = cursor.next<u16>();
  cursor.take(4);
  // A directory's size counts three bytes for "." and "..".
  inode.size -= std::min<u64>(inode.size, 3);
  inode.start = inode.size > 0 ? offset_in(image.directories, position, offset) : 0;
  for (u16 i = 0; is_extended && i < size_or_count; ++i) {
    cursor.take(4);
    take_pointer();
    cursor.take(u64{1} + cursor.next<u32>());
  }
}

void read_file(const Image& image, Cursor& cursor, Inode& inode) {
  const bool is_extended = inode.type > 7;
  inode.start = is_extended ? cursor.next<u64>() : cursor.next<u32>();
  if (is_extended) inode.size = load<u64>(cursor.take(20), 0);
  inode.fragment = cursor.next<u32>();
  inode.fragment_offset = cursor.next<u32>();
  if (const auto word = cursor.next<u32>(); !is_extended) inode.size = word;
  inode.tail = cursor.position();
  cursor.take(4 * block_count(image, inode));
}

// Types 8 to 14 are types 1 to 7 with more fields.
Inode read_inode(Image& image, Cursor& cursor) {
  Inode inode{cursor.position(), load<u16>(cursor.take(16), 0)};
  require(inode.type >= 1 && inode.type <= 14, "an inode of the squashfs image has an unknown type");
  const u64 kind = (inode.type - 1U) % 7 + 1;
  if (kind == 1) read_directory(image, cursor, inode);
  if (kind == 2) read_file(image, cursor, inode);
  if (kind <= 2) return inode;
  cursor.take(4);
  if (kind <= 5) inode.size = cursor.next<u32>();  // for a device, its number
  inode.tail = cursor.position();
  cursor.take((kind == 3 ? inode.size : 0) + (inode.type > 7 ? 4 : 0));
  return inode;
}

const Inode& inode_at(const Image& image, u64 offset) {
  const auto found = std::ranges::lower_bound(image.files, offset, {}, &Inode::offset);
  require(found != image.files.end() && found->offset == offset, "a directory of the squashfs image names no inode");
  return *found;
}

class Contents {
 public:
  Contents(const Image& image, SizeBudget& budget)
      : image_(image), budget_(budget), block_size_(load<u32>(image.superblock, at::block_size)) {
    for (const Index& index : read_indexes(image)) {
      if (index.field == at::fragments) fragments_ = read_table(image, index.first, index.offset, budget).bytes;
    }
  }

  Blob of(const Inode& file) {
    budget_.spend(file.size);
    std::vector<Blob> blocks;
    u64 position = file.start;
    for (u64 i = 0; i < block_count(image_, file); ++i) {
      const auto word = load<u32>(image_.inodes.bytes, file.tail + 4 * i);
      blocks.push_back(word == 0 ? Blob::zeros(block_size_) : block(position, word));
      position += word & size_bits;
    }
    if (file.fragment != no_fragment) {
      const std::string_view row = slice(fragments_, u64{16} * file.fragment, 16, "a fragment");
      const auto [known, is_new] = unpacked_.try_emplace(file.fragment);
      if (is_new) known->second = block(load<u64>(row, 0), load<u32>(row, 8));
      if (is_new) budget_.spend(known->second.size());
      blocks.push_back(known->second.slice(file.fragment_offset, file.size % block_size_, "a file's tail"));
    }
    return Blob::join(blocks).slice(0, file.size, "a file");
  }

 private:
  static constexpr u32 size_bits = 0xFFFFFF;  // The next bit says that the block is stored.

  Blob block(u64 position, u32 word) const {
    const Blob packed = image_.bytes.slice(position, word & size_bits, "a block of data");
    return word > size_bits ? packed : unpack_block(image_, packed, block_size_);
  }

  const Image& image_;
  SizeBudget& budget_;
  u64 block_size_;
  std::string fragments_;
  std::map<u32, Blob> unpacked_;
};

}  // namespace

bool has_magic(std::string_view head) {
  return head.size() >= superblock_size && head.starts_with("hsqs") && load<u32>(head, 28) == 4;
}

Blob unpack_block(const Image& image, const Blob& packed, u64 most) {
  const auto compressor = load<u16>(image.superblock, at::compressor);
  if (compressor != gzip && compressor != xz && compressor != zstd)
    throw Unsupported("the squashfs image has another compressor than gzip, xz and zstd");
  SizeBudget budget(most);
  try {
    const auto [content, consumed] = compressor == gzip ? codecs::decode_zlib(packed, budget, most)
                                     : compressor == xz ? codecs::decode_xz(packed, budget, 16 * mib)
                                                        : codecs::decode_zstd(packed, budget);
    require(consumed == packed.size(), "a block of the squashfs image has bytes after its data");
    return content;
  } catch (const LimitExceeded&) {
    throw Malformed("a block of the squashfs image is too large");
  }
}

Table read_table(const Image& image, u64 start, u64 end, SizeBudget& budget) {
  require(start <= end, "the tables of the squashfs image are out of order");
  Table table;
  const Blob blocks = image.bytes.slice(start, end - start, "a table");
  for (u64 position = 0; position < blocks.size();) {
    if (table.bytes.size() % metadata_size != 0) throw Unsupported("a table of the squashfs image has a short block");
    if (table.bytes.size() > gib)
      throw Unsupported("a table of the squashfs image is larger than 1 GiB, which is the limit");
    table.block_at[position] = table.bytes.size() / metadata_size;
    const auto header = load<u16>(blocks.read(position, 2, "a block's length"), 0);
    const Blob packed = blocks.slice(position + 2, header & (stored_flag - 1U), "a block of a table");
    const Blob content = (header & stored_flag) != 0 ? packed : unpack_block(image, packed, metadata_size);
    require(!content.empty() && content.size() <= metadata_size, "a block of the squashfs image is empty or too large");
    budget.spend(content.size());
    table.bytes += content.str();
    position += 2 + packed.size();
  }
  // An empty directory may point to where the next block would be.
  table.block_at[blocks.size()] = round_up(table.bytes.size(), metadata_size) / metadata_size;
  return table;
}

u64 offset_in(const Table& table, u64 position, u64 offset) {
  const auto block = table.block_at.find(position);
  require(block != table.block_at.end() && offset < metadata_size,
          "a reference in the squashfs image points to no block");
  return block->second * metadata_size + offset;
}

std::vector<Index> read_indexes(const Image& image) {
  std::vector<Index> indexes;
  const std::string& header = image.superblock;
  u64 end = load<u64>(header, at::directories);
  const auto add = [&](u64 field, u64 offset, u64 size, std::optional<u64> first) {
    const std::string words = image.bytes.read(offset, 8 * (round_up(size, metadata_size) / metadata_size), "an index");
    Index index{field, offset, {}, offset};
    for (Cursor cursor(words); !cursor.done();) index.positions.push_back(cursor.next<u64>());
    index.first = first.value_or(index.positions.empty() ? offset : index.positions[0]);
    if (index.first > offset || (indexes.empty() ? index.first < end : index.first != end))
      throw Unsupported("the tables of the squashfs image lie in an unusual order");
    end = offset + words.size();
    indexes.push_back(std::move(index));
  };
  for (const auto& [field, size] : {std::pair(at::fragments, u64{16} * load<u32>(header, at::fragment_count)),
                                    {at::exports, u64{8} * load<u32>(header, at::inode_count)},
                                    {at::owners, u64{4} * load<u16>(header, at::owner_count)}}) {
    if (load<u64>(header, field) != absent) add(field, load<u64>(header, field), size, std::nullopt);
  }
  // This index has a header, with the start of the attributes' values and the number of rows.
  if (const auto offset = load<u64>(header, at::attributes); offset != absent) {
    const std::string own = image.bytes.read(offset, 16, "the header of the extended attributes");
    add(at::attributes, offset + own.size(), u64{16} * load<u32>(own, 8), load<u64>(own, 0));
  }
  require(!indexes.empty() && end == load<u64>(header, at::used),
          "the squashfs image does not end with its last table");
  return indexes;
}

// A listing is runs of entries. A run's header counts them, and names the block of their inodes.
std::vector<DirectoryEntry> entries_of(const Image& image, const Inode& directory) {
  std::vector<DirectoryEntry> entries;
  for (Cursor cursor(slice(image.directories.bytes, directory.start, directory.size, "a directory"),
                     "a directory's entry");
       !cursor.done();) {
    const u64 pointer = directory.start + cursor.position() + 4;
    const std::string_view header = cursor.take(12);
    for (u64 i = 0; i <= load<u32>(header, 0); ++i) {
      const std::string_view row = cursor.take(8);
      entries.push_back({cursor.take(load<u16>(row, 6) + 1U), pointer,
                         offset_in(image.inodes, load<u32>(header, 4), load<u16>(row, 0))});
    }
  }
  return entries;
}

Image read(const Blob& bytes, SizeBudget& budget) {
  Image image;
  image.bytes = bytes;
  image.superblock = bytes.read(0, superblock_size, "the superblock");
  const auto field = [&](u64 offset) { return load<u64>(image.superblock, offset); };
  const auto block_size = load<u32>(image.superblock, at::block_size);
  require(block_size >= 4 * kib && block_size <= mib, "the squashfs image has an impossible block size");
  require_range(0, field(at::used), bytes.size(), "the file system");
  require(field(at::inodes) >= superblock_size, "the squashfs image's inodes lie in its superblock");
  image.directories_end = read_indexes(image)[0].first;
  image.inodes = read_table(image, field(at::inodes), field(at::directories), budget);
  image.directories = read_table(image, field(at::directories), image.directories_end, budget);
  Cursor cursor(image.inodes.bytes, "an inode");
  for (; !cursor.done(); budget.spend_members(1)) image.files.push_back(read_inode(image, cursor));
  require(image.files.size() == load<u32>(image.superblock, at::inode_count),
          "the squashfs image has a false count of inodes");
  u64 listed = 0;
  for (const Inode& inode : image.files) {
    if (!is_directory(inode)) continue;
    require((listed += inode.size) <= image.directories.bytes.size(), "the directories of the squashfs image overlap");
    for (const DirectoryEntry& entry : entries_of(image, inode)) image.directories.pointers[entry.pointer] = 4;
  }
  return image;
}

std::vector<libarchive::Entry> list(const Image& image, SizeBudget* budget) {
  constexpr std::array<u32, 7> types{S_IFDIR, S_IFREG, S_IFLNK, S_IFBLK, S_IFCHR, S_IFIFO, S_IFSOCK};
  constexpr size_t longest_path = 4 * kib;
  std::optional<Contents> contents;
  if (budget != nullptr) contents.emplace(image, *budget);
  const auto root = load<u64>(image.superblock, at::root);
  std::vector<std::pair<std::string, u64>> pending{{"", offset_in(image.inodes, root >> 16U, root & 0xFFFFU)}};
  std::set<u64> seen;
  u64 memory = 0;
  std::vector<libarchive::Entry> entries;
  while (!pending.empty()) {
    const auto [path, offset] = std::move(pending.back());
    pending.pop_back();
    const Inode& inode = inode_at(image, offset);
    const u32 type = types.at((inode.type - 1U) % 7);
    entries.push_back({clean_path(path), type == S_IFLNK ? image.inodes.bytes.substr(inode.tail, inode.size) : "",
                       inode.size, type | (load<u16>(image.inodes.bytes, offset + 2) & 07777U), image.time_of(inode),
                       contents && type == S_IFREG ? contents->of(inode) : Blob()});
    if (!is_directory(inode)) continue;
    require(seen.insert(offset).second && path.size() < longest_path,
            "the directories of the squashfs image form a cycle");
    for (const DirectoryEntry& entry : entries_of(image, inode)) {
      memory += sizeof(libarchive::Entry) + path.size() + entry.name.size();
      if (memory > gib)
        throw Unsupported("the list of the squashfs image's files takes more than 1 GiB, which is the limit");
      pending.emplace_back(join_path(path, entry.name), entry.inode);
    }
  }
  return entries;
}

}  // namespace canon::squashfs
