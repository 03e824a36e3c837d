#include "support/os/attributes.h"

#include <sys/xattr.h>

#include <cerrno>

#include "support/digest.h"
#include "support/text/text.h"

namespace canon {
namespace {

// Runs one of the xattr calls that report their size when given no buffer.
std::string sized_query(const auto& query) {
  const ssize_t size = query(nullptr, 0);
  if (size == 0 || (size < 0 && errno == ENOTSUP)) return {};
  std::string bytes(static_cast<size_t>(std::max<ssize_t>(size, 0)), '\0');
  if (size < 0 || query(bytes.data(), bytes.size()) != size) fail_with_errno("cannot read the extended attributes");
  return bytes;
}

Attributes read_all(auto file, const auto& list, const auto& get) {
  Attributes attributes;
  const std::string names = sized_query([&](char* into, size_t size) { return list(file, into, size); });
  for (const std::string_view name : split(names, '\0')) {
    const std::string key(name);
    attributes[key] = sized_query([&](char* into, size_t size) { return get(file, key.c_str(), into, size); });
  }
  return attributes;
}

}  // namespace

Attributes read_attributes(const Descriptor& file) { return read_all(file.number(), ::flistxattr, ::fgetxattr); }

Attributes read_attributes(const std::string& path) { return read_all(path.c_str(), ::llistxattr, ::lgetxattr); }

Attributes with_new_digests(Attributes attributes, const Blob& before, const Blob& after) {
  for (auto& [name, value] : attributes) {
    for (const Hash hash : {Hash::md5, Hash::sha1, Hash::sha224, Hash::sha256, Hash::sha384, Hash::sha512}) {
      if (value.size() == 2 * digest_size(hash) && value == hex(digest(hash, before))) value = hex(digest(hash, after));
    }
  }
  return attributes;
}

void set_attributes(const Descriptor& file, const Attributes& wanted) {
  Attributes inherited = read_attributes(file);
  for (const auto& [name, value] : wanted) {
    const auto present = inherited.extract(name);
    if (present && present.mapped() == value) continue;
    if (::fsetxattr(file.number(), name.c_str(), value.data(), value.size(), 0) != 0)
      fail_with_errno("cannot keep the extended attribute " + name);
  }
  for (const auto& [name, value] : inherited) ::fremovexattr(file.number(), name.c_str());
}

void try_to_add_attributes(const std::string& path, const Attributes& wanted) {
  for (const auto& [name, value] : wanted) ::lsetxattr(path.c_str(), name.c_str(), value.data(), value.size(), 0);
}

void try_to_set_attributes(const std::string& path, const Attributes& wanted) {
  for (const auto& [name, value] : read_attributes(path)) {
    if (!wanted.contains(name)) ::lremovexattr(path.c_str(), name.c_str());
  }
  try_to_add_attributes(path, wanted);
}

}  // namespace canon
