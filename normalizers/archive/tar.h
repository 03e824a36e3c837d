// The passes of a tar archive, shared with the formats that are built on one.
#pragma once

#include "formats/archive/tar/tar.h"
#include "normalizers/engine/format.h"

namespace canon::tar {

enum class Order : u8 { by_name, as_dpkg_deb };

// With the type in the upper bits, as in st_mode.
u64 full_mode(const Entry& entry);
std::optional<Refusal> find_unsupported(const Archive& archive);
std::vector<Part> list_parts(Archive& archive, const Context& context, std::string_view time_pass);
// For each entry, the one that holds its data.
std::vector<size_t> find_data_owners(const Archive& archive);

void fix_times(Archive& archive, const Clock& clock);
void reset_owners(Archive& archive);
void remove_umask(Archive& archive);
void canonicalize_headers(Archive& archive, std::optional<Dialect> dialect = {});
std::optional<Refusal> sort_entries(Archive& archive, Order order);

struct PassNames {
  std::string_view time;
  std::string_view owner;
  std::string_view order;
  std::string_view encoding;
  std::string_view dialect;
};
std::vector<Field> entry_fields(const Entry& entry, const PassNames& passes);
void confirm_listing(const Archive& archive, const Blob& written);

// The plain tar format, for others to build on.
Format<Archive> format();

}  // namespace canon::tar
