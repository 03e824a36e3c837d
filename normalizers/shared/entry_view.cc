#include "normalizers/shared/entry_view.h"

#include "normalizers/shared/owners.h"
#include "normalizers/shared/umask.h"
#include "support/text/path.h"

namespace canon {
namespace {

void share_hard_links(std::vector<Part>& parts, const std::vector<size_t>& data_owners) {
  std::vector<size_t> leaders = data_owners;
  for (size_t i = 0; i < data_owners.size(); ++i) {
    if (data_owners[i] == i) continue;
    size_t& leader = leaders[data_owners[i]];
    parts[i].content = parts[data_owners[i]].content;
    parts[i].use = Part::Use::alias;
    if (!tree_order(parts[i].name, parts[leader].name)) continue;
    std::swap(parts[i].use, parts[leader].use);
    leader = i;
  }
}

}  // namespace

void EntryView::track(Edits& edits, const Edits::Field& field, const std::function<Edits::Value(size_t)>& value_of,
                      const Edits::Edit& edit) const {
  edits.track_each(field, size(), [this](size_t entry) { return path(entry); }, value_of, edit);
}

std::vector<Part> list_parts(EntryView& entries, const Context& context, const PassInfo& time_pass) {
  const bool times_change = context.policy.enables(time_pass.name);
  std::vector<Part> parts;
  parts.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    const i64 time = entries.mtime(i);
    parts.push_back({entries.path(i), entries.content(i), entries.use(i), time,
                     times_change ? std::optional(context.clock.fix(time)) : std::nullopt, false,
                     entries.link_target(i)});
  }
  share_hard_links(parts, entries.data_owners());
  return parts;
}

void remove_umask(EntryView& entries, Edits& edits) {
  UmaskRemover umask;
  for (size_t i = 0; i < entries.size(); ++i) umask.observe(entries.mode(i));
  const auto mode_of = [&](size_t i) { return Edits::Value(entries.mode(i)); };
  entries.track(edits, "mode", mode_of, [&] {
    for (size_t i = 0; i < entries.size(); ++i) {
      if (const u64 mode = umask.fix(entries.mode(i)); mode != entries.mode(i)) entries.set_mode(i, mode);
    }
  });
}

void reset_owners(EntryView& entries, Edits& edits) {
  OwnerRule<std::string> owners;
  for (size_t i = 0; i < entries.size() && owners.is_noise(); ++i) owners.observe(entries.owner(i), entries.mode(i));
  if (owners.is_noise()) give_all_to_root(entries, edits);
}

void give_all_to_root(EntryView& entries, Edits& edits) {
  const auto owner_of = [&](size_t i) { return Edits::Value(entries.owner(i).value_or("")); };
  entries.track(edits, "owner", owner_of, [&] {
    for (size_t i = 0; i < entries.size(); ++i) entries.give_to_root(i);
  });
}

}  // namespace canon
