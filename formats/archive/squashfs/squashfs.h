// squashfs 4 is a superblock, the files' data, and then tables: inodes, directories, fragments, an export table, owners
// and extended attributes. The tables are cut into blocks of 8 KiB, each compressed by itself. One table refers to
// another by the position of a compressed block and an offset in its content. So a new time in one inode moves all
// later blocks, and each reference to them has to follow. The files' data stays as it is.
#pragma once

#include <map>

#include "formats/archive/libarchive.h"

namespace canon::squashfs {

struct Table {
  std::string bytes;            // unpacked
  std::map<u64, u64> block_at;  // each block's number, by its position in the compressed table
  // Fields that hold the position of a block in the other of the first two tables, by their offsets.
  std::map<u64, size_t> pointers;  // with their widths
};

struct Inode {
  u64 offset = 0;  // in the table
  u16 type = 0;
  u64 size = 0;
  u64 start = 0;  // of its data in the image, or of its listing in the unpacked directory table
  u32 fragment = 0;
  u32 fragment_offset = 0;
  u64 tail = 0;  // the offset of its list of block sizes, or of a symlink's target
};

struct Image {
  Blob bytes;
  std::string superblock;
  Table inodes;
  Table directories;
  std::vector<Inode> files;
  u64 directories_end = 0;
  std::optional<int> level;  // Without it, the tables are stored.
  bool is_reencoded = false;
  bool keeps_padding = true;

  u32 time() const { return load<u32>(superblock, 8); }
  void set_time(u64 time) { store<u32>(superblock, 8, time); }
  u32 time_of(const Inode& inode) const { return load<u32>(inodes.bytes, inode.offset + 8); }
  void set_time_of(const Inode& inode, u64 time) { store<u32>(inodes.bytes, inode.offset + 8, time); }
};

bool has_magic(std::string_view head);
// Throws Unsupported for another compressor than gzip, xz and zstd, or for an unusual layout.
Image read(const Blob& bytes, SizeBudget& budget);
Blob write(const Image& image);
// Walks the tree from its root. With a budget, the contents are unpacked too.
std::vector<libarchive::Entry> list(const Image& image, SizeBudget* budget);

}  // namespace canon::squashfs
