// What the reader and the writer of squashfs share.
#pragma once

#include "formats/archive/squashfs/squashfs.h"

namespace canon::squashfs {

inline constexpr u64 superblock_size = 96;
inline constexpr u64 metadata_size = 8 * kib;
inline constexpr u16 stored_flag = 0x8000;
inline constexpr u64 absent = UINT64_MAX;

enum Compressor : u8 { gzip = 1, xz = 4, zstd = 6 };

// Offsets in the superblock.
namespace at {
inline constexpr u64 inode_count = 4;
inline constexpr u64 block_size = 12;
inline constexpr u64 fragment_count = 16;
inline constexpr u64 compressor = 20;
inline constexpr u64 flags = 24;
inline constexpr u64 owner_count = 26;
inline constexpr u64 root = 32;
inline constexpr u64 used = 40;
inline constexpr u64 owners = 48;
inline constexpr u64 attributes = 56;
inline constexpr u64 inodes = 64;
inline constexpr u64 directories = 72;
inline constexpr u64 fragments = 80;
inline constexpr u64 exports = 88;
}  // namespace at

// A table behind the directories: its blocks, and then an index of their positions in the image.
struct Index {
  u64 field;   // in the superblock
  u64 offset;  // of the positions
  std::vector<u64> positions;
  u64 first;  // where the table starts
};
// In the order of the image. Those that the image lacks are left out.
std::vector<Index> read_indexes(const Image& image);

Blob unpack_block(const Image& image, const Blob& packed, u64 most);
// The blocks from `start` up to `end`.
Table read_table(const Image& image, u64 start, u64 end, SizeBudget& budget);
// The offset in the table's content that a block's position and an offset in that block stand for.
u64 offset_in(const Table& table, u64 position, u64 offset);

struct DirectoryEntry {
  std::string_view name;
  u64 pointer;  // the offset of the field with its inode's block
  u64 inode;    // in the unpacked table
};
std::vector<DirectoryEntry> entries_of(const Image& image, const Inode& directory);
constexpr bool is_directory(const Inode& inode) { return inode.type % 7 == 1; }

}  // namespace canon::squashfs
