// SHA256SUMS and its kin, in the layouts of GNU and of BSD, and the lone digests in Maven's x.jar.sha1.
#include "formats/document/digest_list.h"
#include "normalizers/engine/registry.h"
#include "normalizers/linked/digest_index.h"
#include "normalizers/linked/list_format.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"

namespace canon {
namespace {

// Such a file can have any name, so this reads the start of every file.
bool claims(const Tree& tree, size_t entry, std::string_view name) {
  const std::optional<TreeFile> file = has_extension(name, ".sfv") ? std::nullopt : tree.open(entry);
  const std::vector<digest_list::Line> lines =
      file ? digest_list::parse_checksum_file(name, file->content) : std::vector<digest_list::Line>();
  return !lines.empty() && (!lines[0].name.empty() || !subject_of_lone_digest(name).value_or("").empty());
}

// The layout does not name the algorithm, and these have digests of the same sizes as SHA-2.
bool names_other_algorithm(std::string_view text) {
  static const Regex pattern(R"((?i)\bb[23](?:sum|$)|blake|sha3(?:[_-]|sum|$)|sm3)");
  return pattern.search(text).has_value();
}

// "x.tar.b2" is about x.tar, whose own name says nothing.
std::string_view algorithm_in(std::string_view name) {
  return name.substr(subject_of_lone_digest(name).value_or("").size());
}

Blob walk(const Blob& list, ListVisitor& visitor) {
  ListText text(list, visitor);
  const std::vector<std::string_view> lines = split_lines(without_byte_order_mark(text.text()));
  for (const std::string_view line : lines) {
    const std::optional<digest_list::Line> parsed = digest_list::parse_line(line);
    if (!parsed) {
      text.replace(line, visitor.renamed(line));  // A comment may repeat a digest.
      continue;
    }
    const std::optional<Hash> hash = digest_list::hash_of_size(parsed->digest.size() / 2);
    // A name may repeat the digest. In BSD's layout the digest is the last word, and in GNU's the first.
    const bool is_last = trim(line).ends_with("= " + parsed->digest);
    const std::string_view algorithm =
        is_last ? line.substr(0, line.find('(')) : algorithm_in(base_name(visitor.path()));
    if (!hash || names_other_algorithm(algorithm))
      throw Unsupported("the list uses an algorithm that canon does not know");
    const size_t at = is_last ? line.rfind(parsed->digest) : line.find(parsed->digest);
    text.hex_digest(visitor.file(path_on_line(visitor.tree(), visitor.path(), parsed->name, lines.size() == 1)), *hash,
                    line.substr(at, parsed->digest.size()));
    const std::string_view name = is_last ? line.substr(0, at) : line.substr(at + parsed->digest.size());
    text.replace(name, visitor.renamed(name));
  }
  return text.finish();
}

}  // namespace

const ListFormat checksum_file_list{"checksums", ListFormat::Kind::external, claims, walk, true};

}  // namespace canon
