#include "formats/archive/ar.h"

#include <fmt/core.h>

#include <numeric>

#include "normalizers/archive/ar/link_order.h"
#include "normalizers/engine/registry.h"
#include "normalizers/shared/entries.h"
#include "support/os/parallel.h"

namespace canon {
namespace {

constexpr PassInfo headers_pass{"ar.headers", "give members time 0, owner 0 and mode 644, as `ar D` does"};
constexpr PassInfo order_pass{"ar.order", "sort members, unless a linker could tell the difference"};
constexpr PassInfo force_pass{"ar.force-order", "sort members even when a linker could tell",
                              Effect::changes_behaviour};
constexpr PassInfo encoding_pass{"ar.encoding", "lay out the name table and padding as GNU ar does"};

struct Library {
  ar::Archive archive;
  LibraryFacts facts;
};

Library read(const Blob& bytes, SizeBudget& budget) {
  ar::Archive archive = ar::read(bytes, budget);
  LibraryFacts facts(archive.flavor == ar::Flavor::gnu ? archive.members.size() : 0);
  parallel_for(facts.size(), [&](size_t i) {
    const ar::Member& member = archive.members[i];
    try {
      facts[i] = inspect_member(member.role == ar::Role::file ? member.data : Blob());
    } catch (const Malformed& error) {
      throw Malformed(fmt::format("{}: {}", member.name, error.what()));
    }
  });
  return {std::move(archive), std::move(facts)};
}

bool by_name_and_content(const ar::Member& a, const ar::Member& b) {
  return std::tie(a.name, a.data) < std::tie(b.name, b.data);
}

// Gives each member a unique name. Members with the same name are numbered in the order of their content.
std::vector<std::pair<size_t, std::string>> named_files(const std::vector<ar::Member>& members) {
  std::vector<std::pair<size_t, std::string>> files;
  files.reserve(members.size());
  for (size_t i = 0; i < members.size(); ++i) {
    if (members[i].role == ar::Role::file)
      files.emplace_back(i, members[i].name.empty() ? "(unnamed)" : members[i].name);
  }
  const auto member = [&](size_t file) -> const ar::Member& { return members[files[file].first]; };
  std::vector<size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t i, size_t j) { return by_name_and_content(member(i), member(j)); });
  for (size_t i = 1, copies = 1; i < order.size(); ++i) {
    copies = member(order[i]).name == member(order[i - 1]).name ? copies + 1 : 1;
    if (copies > 1) files[order[i]].second += fmt::format(" #{}", copies);
  }
  return files;
}

// What the record of edits calls each member.
Edits::NameOf member_names(const std::vector<ar::Member>& members) {
  return [&members, names = std::vector<std::string>()](size_t member) mutable {
    if (names.empty()) {
      names.resize(members.size());
      for (auto& [index, name] : named_files(members)) names[index] = std::move(name);
    }
    return names[member];
  };
}

void fix_headers(Library& library, Edits& edits) {
  std::vector<ar::Member>& members = library.archive.members;
  const auto header_of = [&](size_t i) {
    const ar::Header& header = members[i].header;
    return Edits::Value(header.time, header.user, header.group, header.mode);
  };
  edits.track_each("ar header", members.size(), member_names(members), header_of, [&] {
    for (ar::Member& member : members) {
      if (member.role == ar::Role::names) continue;
      member.header = {member.header.name, "0", "0", "0", member.role == ar::Role::index ? "0" : "644",
                       member.header.size};
    }
  });
}

// Tables stay in front, and rustc looks for lib.rmeta first.
std::vector<size_t> sorted_order(const std::vector<ar::Member>& members) {
  const auto rank = [](const ar::Member& member) {
    return std::pair(member.role == ar::Role::file, member.name != "lib.rmeta");
  };
  std::vector<size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t i, size_t j) {
    const ar::Member& a = members[i];
    const ar::Member& b = members[j];
    if (rank(a) != rank(b) || a.role != ar::Role::file) return rank(a) < rank(b);
    return by_name_and_content(a, b);
  });
  return order;
}

// Entries keep their order within a member: sorting them by name would change what linkers pick.
void apply_order(ar::Archive& archive, const std::vector<size_t>& order, Edits& edits) {
  edits.reorder("member order", order, member_names(archive.members));
  permute(archive.members, order);
  if (!archive.index) return;
  std::vector<std::vector<ar::IndexEntry>> by_member(order.size() + 1);
  for (const ar::IndexEntry& entry : archive.index->entries) by_member.at(entry.member_id).push_back(entry);
  archive.index->entries.clear();
  for (const ar::Member& member : archive.members) {
    archive.index->entries.insert(archive.index->entries.end(), by_member.at(member.id).begin(),
                                  by_member.at(member.id).end());
  }
}

std::optional<Refusal> keeps_its_order(ar::Flavor flavor) {
  switch (flavor) {
    case ar::Flavor::thin: return Refusal{"a thin archive does not hold its members, so their order stays", {}};
    case ar::Flavor::bsd: return Refusal{"members of a BSD archive keep their order", {}};
    case ar::Flavor::msvc: return Refusal{"members of an MSVC library keep their order", {}};
    default: return std::nullopt;  // The Go toolchain always writes its members in one order.
  }
}

// Linkers take the first definition they meet, so order is noise only when nothing depends on it.
std::optional<Refusal> sort_unless_hazard(Library& library, const Context& context,
                                          IostreamInitializers iostream_initializers) {
  ar::Archive& archive = library.archive;
  const std::vector<size_t> order = sorted_order(archive.members);
  const bool index_in_order =
      !archive.index || std::ranges::is_sorted(archive.index->entries, {}, &ar::IndexEntry::member_id);
  if (std::ranges::is_sorted(order) && index_in_order) {
    if (!context.policy.enables(force_pass.name))
      context.edits.reorder("member order", order, member_names(archive.members));
    return std::nullopt;
  }
  if (archive.flavor != ar::Flavor::gnu) return keeps_its_order(archive.flavor);
  if (context.policy.enables(force_pass.name)) return std::nullopt;
  if (auto hazard = find_order_hazard(archive, library.facts, iostream_initializers))
    return Refusal{*hazard, "--enable ar.force-order sorts anyway"};
  if (!index_in_order) context.edits.reencode("order of the archive index");
  apply_order(archive, order, context.edits);
  return std::nullopt;
}

std::optional<Refusal> sort_members_form_1(Library& library, const Context& context) {
  return sort_unless_hazard(library, context, IostreamInitializers::count);
}

std::optional<Refusal> sort_members(Library& library, const Context& context) {
  return sort_unless_hazard(library, context, IostreamInitializers::are_exempt);
}

void force_order(Library& library, Edits& edits) {
  if (library.archive.flavor == ar::Flavor::gnu)
    apply_order(library.archive, sorted_order(library.archive.members), edits);
}

void rebuild_tables(Library& library, Edits& edits) {
  ar::Archive& archive = library.archive;
  if (archive.flavor != ar::Flavor::gnu) return;
  edits.reencode("padding");
  const auto long_names = [&] {
    const auto table = std::ranges::find(archive.members, ar::Role::names, &ar::Member::role);
    return Edits::Value(table == archive.members.end() ? Blob() : table->data);
  };
  edits.track("table of long names", long_names, [&] { ar::rebuild_tables(archive); });
}

bool lists_exactly(std::vector<std::string_view> listed, const std::vector<Definition>& definitions) {
  if (std::ranges::equal(listed, definitions, {}, {}, &Definition::name)) return true;
  std::set<std::string_view> defined;
  for (const Definition& definition : definitions) defined.insert(definition.name);
  return std::set(listed.begin(), listed.end()) == defined;
}

// The writer sets the index's offsets. What is left to check is that it lists what the members define.
void derive(Library& library, DerivedValues& derived) {
  ar::Archive& archive = library.archive;
  if (!archive.index || (!derived.checking() && derived.stale().empty())) return;
  std::vector<std::vector<std::string_view>> listed(library.facts.size());
  for (const ar::IndexEntry& entry : archive.index->entries) listed[entry.member_id].push_back(entry.symbol);
  std::vector<ar::IndexEntry> repaired;
  for (const ar::Member& member : archive.members) {
    if (member.role != ar::Role::file) continue;
    const MemberFacts& facts = *library.facts[member.id];
    std::vector<std::string_view>& symbols = listed[member.id];
    const bool right = !facts.symbols_known || lists_exactly(symbols, facts.definitions);
    if (derived.needs_update(right, [&] { return "the archive index does not match " + member.name; })) {
      symbols.clear();
      for (const Definition& definition : facts.definitions) symbols.push_back(definition.name);
    }
    if (derived.checking()) continue;
    for (const std::string_view symbol : symbols) repaired.push_back({symbol, member.id});
  }
  if (derived.checking()) return;
  archive.index->entries = std::move(repaired);
  ar::rebuild_tables(archive);
}

// In other flavors than GNU's, offsets that canon does not rewrite depend on each member's size.
Parts parts(Library& library, const Context& /*context*/) {
  ar::Archive& archive = library.archive;
  const Part::Use use = archive.flavor == ar::Flavor::gnu ? Part::Use::normalize : Part::Use::opaque;
  Parts parts;
  parts.list.reserve(archive.members.size());
  for (auto& [index, name] : named_files(archive.members))
    parts.list.push_back({std::move(name), &archive.members[index].data, use});
  return parts;
}

Field header_field(const ar::Header& header) {
  return noise_field("ar header",
                     fmt::format("time {}, owner {}:{}, mode {}", header.time, header.user, header.group, header.mode),
                     headers_pass.name);
}

Description describe(const Library& library, const Policy& policy) {
  const std::vector<ar::Member>& members = library.archive.members;
  Description description;
  for (const ar::Member& member : members) {
    if (member.role != ar::Role::index) continue;
    description.fields.push_back(header_field(member.header));
    description.fields.push_back(plain_field("archive index", "present"));
  }
  std::vector<size_t> indexes;
  for (auto& [index, name] : named_files(members)) {
    indexes.push_back(index);
    description.members.push_back(std::move(name));
  }
  description.order_pass = policy.enables(force_pass.name) ? force_pass.name : order_pass.name;
  description.member_fields = [&members, indexes](size_t i) {
    return std::vector{plain_field("type", "member"), header_field(members[indexes[i]].header)};
  };
  return description;
}

}  // namespace

Handler ar_handler() {
  return make_handler<Library>({
      .name = "ar",
      .sniff = [](const Head& head) { return ar::has_magic(head.bytes); },
      .read = read,
      .write = [](const Library& library) { return ar::write(library.archive); },
      .passes = {{headers_pass, always<fix_headers>},
                 {order_pass.in(only_form_1), sort_members_form_1},
                 {order_pass.in(since_form_2), sort_members},
                 {force_pass, always<force_order>},
                 {encoding_pass, always<rebuild_tables>}},
      .describe = describe,
      .parts = parts,
      .derive = derive,
  });
}

}  // namespace canon
