// deb, udeb and ipk: an ar archive of "debian-binary", a control tar and a data tar, each tar compressed or not.
// Signatures are further members named "_gpg...". OpenWrt's ipk has a tar in place of the ar.
#pragma once

#include <variant>

#include "formats/archive/ar.h"
#include "formats/archive/tar/tar.h"
#include "formats/codecs/stream.h"

namespace canon::deb {

struct Tarball {
  Stream stream;  // its content is not kept up to date; the archive is
  tar::Archive archive;
};

struct Package {
  std::variant<ar::Archive, tar::Archive> wrapper;
  Tarball control;
  Tarball data;
};

bool has_magic(std::string_view head);
Package read(const Blob& bytes, SizeBudget& budget);
// Unpacks nothing else.
Blob read_control_tar(const Blob& bytes);
Blob write(const Package& package);

// The regular file of that name, such as "md5sums". Null when there is none.
const tar::Entry* control_file(const Package& package, std::string_view name);
tar::Entry* control_file(Package& package, std::string_view name);

// One line of md5sums. The digest points into the text.
struct Checksum {
  std::string_view digest;
  std::string path;
};
std::optional<Checksum> parse_checksum(std::string_view line);

}  // namespace canon::deb
