// An rpm: a 96-byte lead, a header of digests and signatures padded to 8 bytes, the main header, and a compressed cpio
// payload. The main header describes the files, one array for each property; rpm takes only their data from the
// payload.
#pragma once

#include "formats/archive/cpio.h"
#include "formats/codecs/stream.h"
#include "formats/package/rpm/header.h"

namespace canon::rpm {

struct Package {
  std::string lead;
  Header signature;
  Header header;
  Stream stream;          // Its content is the payload as last written.
  cpio::Archive payload;  // Each entry's index is its place in the header's arrays.

  bool is_source() const { return !header.has(RPMTAG_SOURCERPM); }
  rpmTagVal sizes_tag() const { return header.has(RPMTAG_LONGFILESIZES) ? RPMTAG_LONGFILESIZES : RPMTAG_FILESIZES; }
};

// The tags that hold one element for each file.
std::span<const rpmTagVal> file_tags();
// Whether one of those goes on after the last file, as FILEDEPENDSX may.
bool has_surplus_elements(const Header& header);
// Without a leading slash.
std::vector<std::string> file_paths(const Header& header);
bool is_ghost(const Header& header, size_t file);
// For each file, the one whose payload entry holds the data: the last of its hard links.
std::vector<size_t> find_data_owners(const Header& header);
// For each file, its payload entry. A ghost has none.
std::vector<cpio::Entry*> entries_by_file(Package& package);

bool has_magic(std::string_view head);
Package read(const Blob& bytes, SizeBudget& budget);
// The package without its payload, and the offset of its main header.
std::pair<Package, u64> read_headers(const Blob& bytes, SizeBudget& budget);
// It uses `stream` as it is.
Blob write(const Package& package);

}  // namespace canon::rpm
