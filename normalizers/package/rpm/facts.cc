#include "normalizers/package/rpm/facts.h"

#include <sys/stat.h>

#include "formats/package/rpm/package.h"
#include "normalizers/package/rpm/rpm_passes.h"
#include "normalizers/shared/build_id_paths.h"
#include "support/text/text.h"

namespace canon::rpm {
namespace {

std::string sorted_lines(std::vector<std::string> lines) {
  std::ranges::sort(lines);
  return join(lines, "\n");
}

std::string first_number(std::initializer_list<std::optional<u64>> numbers) {
  const auto* found = std::ranges::find_if(numbers, &std::optional<u64>::has_value);
  return found == numbers.end() ? "" : std::to_string(**found);
}

}  // namespace

Facts read_facts(const Blob& bytes) {
  constexpr rpmTagVal v6_payload_size = 5113;
  const auto [package, header_start] = read_headers(bytes, SizeBudget::unlimited());
  const Header& header = package.header;
  std::vector<std::string> id_paths;
  const std::vector<std::string> paths = file_paths(header);
  for (size_t i = 0; i < paths.size(); ++i) {
    if (mentions_build_id_directory(paths[i]))
      id_paths.push_back("/" + paths[i] + (S_ISDIR(header.numbers(RPMTAG_FILEMODES)[i]) ? "/" : ""));
  }
  const std::vector<std::string> ids = provided_ids(header);
  return {
      {build_time_fact, first_number({header.number(RPMTAG_BUILDTIME)})},
      {build_host_fact, header.text(RPMTAG_BUILDHOST)},
      {installed_size_fact, first_number({header.number(RPMTAG_LONGSIZE), header.number(RPMTAG_SIZE)})},
      {archive_size_fact, first_number({package.signature.number(RPMSIGTAG_LONGARCHIVESIZE),
                                        package.signature.number(RPMSIGTAG_PAYLOADSIZE),
                                        header.number(RPMTAG_ARCHIVESIZE), header.number(v6_payload_size)})},
      {header_start_fact, std::to_string(header_start)},
      {header_end_fact, std::to_string(header_start + header.original_bytes.size())},
      {build_ids_fact, sorted_lines(ids)},
      {build_id_paths_fact, sorted_lines(std::move(id_paths))},
      {build_fact, package.is_source() ? "" : header.text(RPMTAG_SOURCERPM) + " " + header.text(RPMTAG_ARCH)},
      {debug_package_fact, ids.empty() && header.text(RPMTAG_NAME).ends_with("-debuginfo") ? "none" : join(ids, " ")},
  };
}

}  // namespace canon::rpm
