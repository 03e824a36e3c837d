#include "verifier/detect/elf/addresses.h"

#include <unordered_map>

#include "formats/binary/elf/frames.h"
#include "support/text/text.h"

namespace canon {
namespace {

std::vector<u64> sizes_of_functions(const Layout& side) {
  std::vector<u64> sizes;
  for (const Extent& extent : side.extents()) {
    if (extent.is_code()) sizes.push_back(extent.size);
  }
  return sizes;
}

std::vector<u64> offsets_of_functions(const Layout& side) {
  std::vector<u64> offsets;
  for (const Extent& extent : side.extents()) {
    if (extent.is_code()) offsets.push_back(extent.address - side.address_of(*extent.section));
  }
  return offsets;
}

}  // namespace

std::string Extent::label() const {
  return name.empty() ? fmt::format("the function at {:#x}", address) : shortened(demangled(name), 120);
}

Layout::Layout(const ElfSide& side) : file_(side.file) {
  for (const elf::Section& section : file_.sections()) {
    const bool takes_room = section.has_bytes() || (!is_object() && (section.header.sh_flags & SHF_TLS) == 0);
    if ((section.header.sh_flags & SHF_ALLOC) != 0 && section.header.sh_size > 0 && takes_room)
      loaded_.push_back(&section);
  }
  std::ranges::stable_sort(loaded_, {}, [this](const elf::Section* section) { return address_of(*section); });
  for (const elf::Symbol& symbol : side.symbols) {
    const unsigned type = symbol.type();
    if (symbol.section == 0 || (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT) ||
        (is_object() && !file_.section(symbol.section).has_bytes()))
      continue;
    const u64 thumb_bit = file_.header().e_machine == EM_ARM && type != STT_OBJECT ? symbol.entry.st_value & 1U : 0;
    const u64 base = is_object() ? address_of(file_.section(symbol.section)) : 0;
    add(stable_name(symbol.name), base + symbol.entry.st_value - thumb_bit, symbol.entry.st_size, thumb_bit != 0);
  }
  if (is_object()) {
    read_relocations();
  } else {
    for (const auto& [address, size] : elf::read_unwound_functions(file_)) add("", address, size, true);
  }
  std::set<const elf::Section*> has_extents;
  for (const Extent& extent : extents_) has_extents.insert(extent.section);
  for (const elf::Section* section : loaded_) {
    if (kind_of(*section) == SectionKind::code && section->has_bytes() && !has_extents.contains(section))
      extents_.push_back(whole(*section));
  }
  // Of several symbols at one address, the one with the smallest name is used. An unnamed one comes last.
  std::ranges::sort(extents_, {}, [](const Extent& e) { return std::tuple(e.address, e.name.empty(), e.name); });
  extents_.erase(std::ranges::unique(extents_, {}, &Extent::address).begin(), extents_.end());
}

void Layout::add(std::string_view name, u64 address, u64 size, bool is_thumb) {
  const elf::Section* section = section_at(address);
  if (size == 0 || section == nullptr || kind_of(*section) == SectionKind::table) return;
  if (!section->has_bytes() && kind_of(*section) == SectionKind::code) return;
  if (fits(address - address_of(*section), size, section->header.sh_size))
    extents_.push_back({name, address, size, section, is_thumb});
}

// With RELA, the bytes to be filled in are zeros on both sides.
void Layout::read_relocations() {
  for (const elf::Section& table : file_.sections()) {
    if (table.header.sh_type != SHT_REL || kind_of(table) == SectionKind::debug) continue;
    const u64 base = address_of(file_.section(table.header.sh_info));
    for (const GElf_Rela& relocation : file_.relocations(table)) relocated_.insert(base + relocation.r_offset);
  }
}

bool Layout::is_relocated(u64 address, u64 size) const {
  const auto next = relocated_.lower_bound(address);
  return next != relocated_.end() && *next - address < size;
}

const elf::Section* Layout::section_at(u64 address) const {
  const auto after = std::ranges::upper_bound(loaded_, address, {},
                                              [this](const elf::Section* section) { return address_of(*section); });
  if (after == loaded_.begin()) return nullptr;
  const elf::Section* section = *std::prev(after);
  return address - address_of(*section) <= section->header.sh_size + 8 ? section : nullptr;
}

const Extent* Layout::extent_at(u64 address) const {
  const auto after = std::ranges::upper_bound(extents_, address, {}, &Extent::address);
  return after != extents_.begin() && address - std::prev(after)->address < std::prev(after)->size ? &*std::prev(after)
                                                                                                   : nullptr;
}

// Debian's and most other 32-bit Arm code is Thumb.
Extent Layout::whole(const elf::Section& section) const {
  return {section.name, address_of(section), section.header.sh_size, &section, section.name == ".text"};
}

Blob Layout::content(const Extent& extent) const {
  if (!extent.section->has_bytes()) return {};
  return file_.content(*extent.section).slice(extent.address - address_of(*extent.section), extent.size);
}

u64 Layout::global_pointer() const {
  constexpr u64 toc_bias = 0x8000;
  const u16 machine = file_.header().e_machine;
  const elf::Section* table = machine == EM_386 ? file_.find(".got.plt") : nullptr;
  if (table == nullptr) table = file_.find(".got");
  return table == nullptr ? 0 : table->header.sh_addr + (machine == EM_PPC64 ? toc_bias : 0);
}

AddressMap::AddressMap(const ElfPair& pair) : a(pair.a), b(pair.b) {
  const auto place = [](const Extent& extent) { return std::tie(extent.name, extent.address, extent.size); };
  const auto same_section = [&](const elf::Section* x, const elf::Section* y) {
    return a.address_of(*x) == b.address_of(*y) && x->header.sh_size == y->header.sh_size;
  };
  has_moved = !std::ranges::equal(a.loaded(), b.loaded(), same_section) ||
              !std::ranges::equal(a.extents(), b.extents(), {}, place, place);
  if (!has_moved) return;
  std::vector<u64> x = sizes_of_functions(a);
  std::vector<u64> y = sizes_of_functions(b);
  const bool has_same_sizes = x == y;
  std::ranges::sort(x);
  std::ranges::sort(y);
  is_reordered = (!has_same_sizes && x == y) || find_other_order(pair_named(*this, true)) ||
                 find_other_order(pair_named(*this, false));
  has_same_code_layout = has_same_sizes && !is_reordered && offsets_of_functions(a) == offsets_of_functions(b);
}

bool AddressMap::same_place(u64 in_a, u64 in_b) const {
  const elf::Section* x = a.section_at(in_a);
  const elf::Section* y = b.section_at(in_b);
  if (x == nullptr || y == nullptr || x->name != y->name) return false;
  const Extent* f = a.extent_at(in_a);
  const Extent* g = b.extent_at(in_b);
  const bool are_both_extents = f != nullptr && g != nullptr;
  if (are_both_extents && !f->name.empty() && !g->name.empty() && f->name != x->name)
    return f->name == g->name && in_a - f->address == in_b - g->address;
  const auto shift = static_cast<i64>((in_b - b.address_of(*y)) - (in_a - a.address_of(*x)));
  if (kind_of(*x) == SectionKind::code && !has_same_code_layout)
    return are_both_extents ? in_a - f->address == in_b - g->address : f == g;
  if (shift == 0 || is_reordered) return true;
  if (kind_of(*x) == SectionKind::table || !x->has_bytes())
    return x->header.sh_size != y->header.sh_size || !has_same_code_layout;
  const auto known = shifts.find(x->index);
  return known != shifts.end() && (known->second.empty() || known->second.contains(shift));
}

// A pointer to the end of something already lies in whatever comes next.
bool AddressMap::same_target(u64 in_a, u64 in_b) const {
  const elf::Section* section = a.section_at(in_a);
  const bool may_be_an_end =
      section != nullptr && (kind_of(*section) != SectionKind::code || a.address_of(*section) == in_a);
  return same_place(in_a, in_b) || (may_be_an_end && same_place(in_a - 1, in_b - 1));
}

bool AddressMap::holds_address(std::string_view x, std::string_view y) const {
  const std::endian order = a.file().order();
  return same_target(load_word(x, 0, x.size(), order), load_word(y, 0, y.size(), order));
}

std::vector<ExtentPair> pair_named(const AddressMap& addresses, bool code) {
  const auto by_name = [code](const Layout& side) {
    std::unordered_map<std::string_view, const Extent*> found;
    for (const Extent& extent : side.extents()) {
      if (extent.is_code() != code || extent.name.empty()) continue;
      const auto [entry, is_new] = found.try_emplace(extent.name, &extent);
      if (!is_new) entry->second = nullptr;
    }
    return found;
  };
  auto in_a = by_name(addresses.a);
  auto in_b = by_name(addresses.b);
  std::vector<ExtentPair> pairs;
  for (const Extent& extent : addresses.a.extents()) {
    if (in_a[extent.name] == &extent && in_b[extent.name] != nullptr) pairs.emplace_back(&extent, in_b[extent.name]);
  }
  return pairs;
}

std::optional<Finding> find_other_order(const std::vector<ExtentPair>& pairs) {
  constexpr size_t shown = 4;
  std::vector<ExtentPair> as_in_b = pairs;
  std::ranges::sort(as_in_b, {}, [](const ExtentPair& pair) { return pair.second->address; });
  const auto start = static_cast<size_t>(std::ranges::mismatch(pairs, as_in_b).in1 - pairs.begin());
  if (start == pairs.size()) return std::nullopt;
  const auto listed = [start](const std::vector<ExtentPair>& order) {
    std::vector<std::string> labels;
    for (size_t i = start; i < std::min(start + shown, order.size()); ++i) labels.push_back(order[i].first->label());
    return some_of(labels, 0);
  };
  const std::string_view what = pairs[0].first->is_code() ? "functions" : "variables";
  Finding finding("elf.order", Cause::link_order, fmt::format("the same {} come in another order", what));
  finding.subject = what;
  finding.group = what;
  finding.sides(listed(pairs), listed(as_in_b));
  return finding;
}

}  // namespace canon
