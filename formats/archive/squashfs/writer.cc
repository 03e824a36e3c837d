// Inodes point into the directories, and directories into the inodes. mksquashfs writes a child before its parent, so a
// block needs only the positions of blocks that were begun before it. The two tables are therefore packed in turns.
#include "formats/archive/squashfs/layout.h"
#include "formats/codecs/codecs.h"
#include "support/bytes/splices.h"

namespace canon::squashfs {
namespace {

constexpr u64 device_block = 4 * kib;

class Packer {
 public:
  Packer(const Image& image, const Table& table) : image_(image), table_(table), bytes_(table.bytes) {}

  bool is_done() const { return next() >= bytes_.size(); }
  u64 size() const { return positions_.back(); }
  const std::vector<u64>& positions() const { return positions_; }
  Blob finish() { return Blob::join(blocks_); }

  // None while the blocks before it are not packed.
  std::optional<u64> moved(u64 old_position) const {
    const u64 block = offset_in(table_, old_position, 0) / metadata_size;
    return block < positions_.size() ? std::optional(positions_[block]) : std::nullopt;
  }

  // Returns false when the next block has to wait for the other table.
  bool pack_next(const Packer& other) {
    if (is_done()) return false;
    for (; pointer_ != table_.pointers.end() && pointer_->first < next() + metadata_size; ++pointer_) {
      const auto [offset, width] = *pointer_;
      const std::optional<u64> position = other.moved(load_word(bytes_, offset, width, little));
      if (!position) return false;
      store_word(bytes_, offset, width, *position, little);
    }
    const Blob content(bytes_.substr(next(), metadata_size));
    const Blob packed = compress(content);
    const bool is_stored = packed.size() >= content.size();
    std::string header;
    append<u16>(header, is_stored ? content.size() | stored_flag : packed.size());
    blocks_.push_back(Blob::join({Blob(header), is_stored ? content : packed}));
    positions_.push_back(size() + blocks_.back().size());
    return true;
  }

 private:
  u64 next() const { return blocks_.size() * metadata_size; }

  // The kernel has no room for a dictionary or a window that is larger than a block.
  Blob compress(const Blob& content) const {
    constexpr u16 stored_inodes = 1;
    if (!image_.level || (load<u16>(image_.superblock, at::flags) & stored_inodes) != 0) return content;
    const auto compressor = load<u16>(image_.superblock, at::compressor);
    if (compressor == gzip) return codecs::encode_zlib(content, image_.level);
    if (compressor == xz) return codecs::encode_small_xz(content, *image_.level, metadata_size);
    return compressor == zstd ? codecs::encode_zstd(content, *image_.level, true) : content;
  }

  const Image& image_;
  const Table& table_;
  std::string bytes_;
  std::map<u64, size_t>::const_iterator pointer_ = table_.pointers.begin();
  std::vector<Blob> blocks_;
  std::vector<u64> positions_{0};
};

// A reference to an inode is 16 bits of offset, and then the position of its block.
void rewrite_exports(const Image& image, const Index& index, const Packer& inodes, Splices& file,
                     std::vector<u64>& positions) {
  Table table = read_table(image, index.first, index.offset, SizeBudget::unlimited());
  require(table.bytes.size() == u64{8} * image.files.size(), "the export table of the squashfs image has a false size");
  for (u64 row = 0; row < table.bytes.size(); row += 8) table.pointers[row + 2] = 6;
  Packer packer(image, table);
  while (!packer.is_done()) packer.pack_next(inodes);
  file.replace(index.first, index.offset - index.first, packer.finish());
  positions = packer.positions();
}

// An image that is padded beyond the next block has been made to fill a partition.
Blob with_padding(const Image& image, const Blob& content) {
  const auto used = load<u64>(image.superblock, at::used);
  u64 size = round_up(content.size(), device_block);
  if (image.keeps_padding && image.bytes.size() % device_block != 0 && image.bytes.size() == used)
    size = content.size();
  if (image.keeps_padding && image.bytes.size() > round_up(used, device_block)) size = image.bytes.size();
  if (size < content.size()) throw Unsupported("the squashfs image would outgrow the size that it is padded to");
  return Blob::join({content, Blob::zeros(size - content.size())});
}

}  // namespace

Blob write(const Image& image) {
  std::string superblock = image.superblock;
  if (!image.is_reencoded) return image.bytes.patched(0, std::move(superblock));
  Packer inodes(image, image.inodes);
  Packer directories(image, image.directories);
  while (!inodes.is_done() || !directories.is_done()) {
    if (!inodes.pack_next(directories) && !directories.pack_next(inodes))
      throw Unsupported("the inodes and directories of the squashfs image lie in an unusual order");
  }
  const auto field = [&](u64 offset) { return load<u64>(image.superblock, offset); };
  Splices file;
  file.replace(field(at::inodes), image.directories_end - field(at::inodes),
               Blob::join({inodes.finish(), directories.finish()}));
  const std::vector<Index> indexes = read_indexes(image);
  std::vector<u64> export_positions;
  for (const Index& index : indexes) {
    if (index.field == at::exports) rewrite_exports(image, index, inodes, file, export_positions);
  }
  const auto move = file.moves();
  for (const Index& index : indexes) {
    for (size_t i = 0; i < index.positions.size(); ++i) {
      const u64 position =
          index.field == at::exports ? move(index.first) + export_positions.at(i) : move(index.positions[i]);
      file.overwrite_word(index.offset + 8 * i, 8, position, little);
    }
    if (index.field == at::attributes) file.overwrite_word(field(at::attributes), 8, move(index.first), little);
    store<u64>(superblock, index.field, move(field(index.field)));
  }
  store_word(superblock, at::root + 2, 6, *inodes.moved(field(at::root) >> 16U), little);
  store<u64>(superblock, at::directories, field(at::inodes) + inodes.size());
  store<u64>(superblock, at::used, move(field(at::used)));
  file.overwrite(0, superblock);
  return with_padding(image, file.apply(image.bytes.slice(0, field(at::used))));
}

}  // namespace canon::squashfs
