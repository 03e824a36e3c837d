#include "tests/laws.h"

#include "formats/archive/tar/tar.h"
#include "formats/archive/zip/zip.h"
#include "formats/package/rpm/package.h"
#include "normalizers/engine/registry.h"

namespace canon::test {
namespace {

constexpr u64 size_limit = 16 * mib;

std::vector<std::string> enabled_for_tests(std::string_view name) {
  return name.starts_with(opt_in_prefix) ? std::vector<std::string>{"map-path", "man.date", "html.date"}
                                         : std::vector<std::string>();
}

Node run_with(Profile profile, const Blob& input, std::string_view name, bool update_checksums) {
  Policy policy = make_policy(profile, enabled_for_tests(name));
  if (policy.runs(map_path_pass)) policy.path_map.add("/build=/usr/src/a-longer-name");
  policy.update_checksums = update_checksums && profile == Profile::ship;
  policy.max_size = size_limit;
  policy.level = 1;
  policy.record_applied_passes = true;
  return canonicalize(input, {Location(std::string(name)), name}, policy);
}

// A writer returns the original bytes while nothing has changed. Without them it has to do its work.
bool writer_keeps_everything(std::string_view format, const Blob& input) {
  if (format == "tar") {
    tar::Archive archive = tar::read_maybe_unterminated(input);
    archive.original_bytes = {};
    tar::Archive again = tar::read(tar::write(archive));
    // Whether an entry needs a pax header is the writer's decision.
    for (tar::Archive* some : {&archive, &again}) {
      for (tar::Entry& entry : some->entries) entry.had_pax_header = false;
    }
    return again.entries == archive.entries && again.trailer == archive.trailer;
  }
  if (format == "zip") {
    constexpr u16 descriptor_flag = 8;
    zip::Archive archive = zip::read(input);
    archive.original_bytes = {};
    // The writer knows the sizes in advance.
    for (zip::Entry& entry : archive.entries) {
      for (zip::Header* header : {&entry.local, &entry.central}) header->flags &= ~descriptor_flag;
    }
    const zip::Archive again = zip::read(zip::write(archive));
    return again.entries == archive.entries && again.prefix == archive.prefix && again.comment == archive.comment &&
           again.signing_block == archive.signing_block && again.trailer == archive.trailer;
  }
  if (format == "cpio") {
    cpio::Sequence sequence = cpio::read(input);
    for (cpio::Archive& archive : sequence.archives) archive.original_bytes = {};
    const cpio::Sequence again = cpio::read(cpio::write(sequence));
    return again.rest == sequence.rest &&
           std::ranges::equal(again.archives, sequence.archives, {}, &cpio::Archive::entries, &cpio::Archive::entries);
  }
  if (format != "rpm") return true;
  rpm::Package package = rpm::read(input, SizeBudget::unlimited());
  return std::ranges::all_of(std::array{&package.signature, &package.header}, [](rpm::Header* header) {
    header->original_bytes = {};
    return rpm::read_header(rpm::write(*header), header->region).tags == header->tags;
  });
}

bool is_lossless(const Blob& input, std::string_view name) {
  const Handler* handler = find_handler(input, name, current_form);
  SizeBudget budget(size_limit);
  std::unique_ptr<Document> document;
  try {
    if (handler != nullptr) document = handler->read(input, {Policy(), name}, budget);
  } catch (const Malformed&) {
    return true;
  } catch (const Unsupported&) {
    return true;
  }
  try {
    return !document || (document->write() == input && writer_keeps_everything(handler->name, input));
  } catch (const Unsupported&) {
    return true;  // The writer may refuse, and the file then stays as it is.
  }
}

}  // namespace

std::string find_bug(const Node& node) {
  const auto bug = std::ranges::find(node.notices, Notice::Kind::bug, &Notice::kind);
  return bug == node.notices.end() ? "" : "preserving: " + bug->reason;
}

std::string find_broken_law(const Blob& input, std::string_view name, bool update_checksums) {
  const auto run = [&](Profile profile, const Blob& bytes) { return run_with(profile, bytes, name, update_checksums); };
  try {
    if (!is_lossless(input, name)) return "lossless: the writer does not give back what was read";
    const Node shipped = run(Profile::ship, input);
    const Node compared = run(Profile::compare, input);
    for (const Node* node : {&shipped, &compared}) {
      if (std::string bug = find_bug(*node); !bug.empty()) return bug;
    }
    if (run(Profile::compare, compared.output).output != compared.output)
      return "idempotent: a second compare changes it";
    if (!shipped.changed()) return "";
    const Node again = run(Profile::ship, shipped.output);
    if (again.refusal() != nullptr) return "preserving: the result is refused: " + again.refusal()->reason;
    if (again.output != shipped.output) return "idempotent: a second run changes it";
    if (run(Profile::compare, shipped.output).output != compared.output)
      return "idempotent: compare(ship(x)) != compare(x)";
  } catch (const Failure&) {
    return "";  // past a limit
  }
  return "";
}

}  // namespace canon::test
