// Some files record a hash that the digest scan cannot match, because it is not a digest of a whole file, or is not
// written as text. A Java module and go.sum hash the files inside a zip. A stripped program holds the CRC of its debug
// file. A JVM's class data archive holds the sizes of the jars on its class path.
#pragma once

#include <map>

#include "normalizers/engine/tree.h"

namespace canon {

// The names of the files that hold such hashes. Empty when a tree has none.
struct ZipRecords {
  std::string java_module;  // It has a ModuleHashes attribute.
  std::string go_sum;
  std::map<std::string, std::string, std::less<>> class_data_archives;  // by the base name of a jar
};
ZipRecords find_zip_records(const Tree& tree);

// The stripped files of a tree, by the CRC in their .gnu_debuglink.
std::map<u32, std::string> find_debug_links(const Tree& tree);
// Whether this is an ELF file with a symbol table or DWARF, which a stripped file may use as its debug file.
bool may_be_debug_file(const Blob& file);

}  // namespace canon
