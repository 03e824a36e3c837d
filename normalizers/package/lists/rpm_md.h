// rpm-md, the metadata of a repository for dnf and zypper. repodata/repomd.xml lists the indexes, compressed and not.
// The index "primary" has each package's path, digest, sizes and times. The others know a package by that digest.
#pragma once

#include "normalizers/linked/list_format.h"

namespace canon {

// The copies of the indexes as SQLite databases, which yum prefers.
extern const ListFormat rpm_database_list;

// The hash that rpm-md calls so. Throws Unsupported.
Hash rpm_md_hash(std::string_view name);
// The path of a file that the metadata names from the repository's top.
std::string rpm_md_path(const ListVisitor& visitor, std::string_view href);
// Gives the visitor a package's digest alone, whose algorithm only its length tells.
ListVisitor::File follow_package_id(ListVisitor& visitor, std::string& id);

// `lines` are a package's build-ids, or its paths below .build-id. Gives the new ones, or none if they stay.
std::optional<std::vector<std::string>> follow_lines(ListVisitor& visitor, ListVisitor::File file,
                                                     std::string_view fact, std::vector<std::string> lines);

}  // namespace canon
