// Extended attributes, which also hold a file's capabilities and ACLs. Errors are Failures.
#pragma once

#include <map>

#include "support/os/file.h"

namespace canon {

using Attributes = std::map<std::string, std::string>;

Attributes read_attributes(const Descriptor& file);
// A symlink is not followed.
Attributes read_attributes(const std::string& path);

// Tools such as dnf cache a file's digest in an attribute. Each one that was true of `before` gets that of `after`.
Attributes with_new_digests(Attributes attributes, const Blob& before, const Blob& after);

// Gives the file exactly these attributes.
void set_attributes(const Descriptor& file, const Attributes& wanted);
// Adds those that the user and the file system allow, as `cp -a` does.
void try_to_add_attributes(const std::string& path, const Attributes& wanted);
// Also removes the others, such as an ACL that a new directory has inherited.
void try_to_set_attributes(const std::string& path, const Attributes& wanted);

}  // namespace canon
