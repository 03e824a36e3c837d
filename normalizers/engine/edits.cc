#include "normalizers/engine/edits.h"

#include <algorithm>

#include "support/bytes/spool.h"
#include "support/digest.h"
#include "support/flat_map.h"

namespace canon {

void Edits::Value::mix(u64 piece) {
  constexpr u64 odd_multiplier = 0x9E3779B97F4A7C15;
  hash_ = (std::rotl(hash_, 29) ^ piece) * odd_multiplier + 1;
}

void Edits::Value::add(std::string_view text) { mix(SeededHash()(text)); }

void Edits::Value::add(const Blob& bytes) { mix(bytes.size() << 32U ^ crc32_of(bytes)); }

void Edits::track(const Field& field, const std::function<Value()>& value, const Edit& edit) {
  track_each(field, 1, [](size_t) { return std::string(); }, [&](size_t) { return value(); }, edit);
}

void Edits::track_each(const Field& field, size_t count, const NameOf& name_of,
                       const std::function<Value(size_t)>& value_of, const Edit& edit) {
  if (detail_ == Detail::nothing) return edit();
  std::vector<Item> items(count);
  for (size_t i = 0; i < count; ++i)
    items[i] = {detail_ == Detail::values ? Value(name_of(i)).hash() : 0, value_of(i).hash(), 0};
  edit();
  for (size_t i = 0; i < count; ++i) items[i].after = value_of(i).hash();
  add(field, Kind::value, items);
}

void Edits::reorder(const Field& field, std::span<const size_t> order, const NameOf& name_of) {
  if (detail_ == Detail::nothing) return;
  std::vector<Item> items(order.size());
  for (size_t position = 0; position < order.size(); ++position)
    items[position] = {detail_ == Detail::values ? Value(name_of(order[position])).hash() : 0, order[position],
                       position};
  add(field, Kind::order, items);
}

void Edits::reencode(const Field& field, const Value& settings) {
  if (detail_ != Detail::nothing) add(field, Kind::encoding, {{0, settings.hash(), 0}});
}

void Edits::add(const Field& field, Kind kind, const std::vector<Item>& items) {
  Record& record = records_.emplace_back(Record{pass_, field, kind});
  record.has_changed =
      kind != Kind::encoding && std::ranges::any_of(items, [](const Item& item) { return item.before != item.after; });
  if (detail_ != Detail::values) return;
  Spool spool;
  spool.write({reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)});
  record.items = spool.finish();
}

std::vector<Edits::Item> Edits::items_of(const Record& record) {
  std::vector<Item> items(record.items.size() / sizeof(Item));
  record.items.read(0, {reinterpret_cast<char*>(items.data()), record.items.size()});
  return items;
}

bool Edits::has_changes_by(std::string_view pass) const {
  return std::ranges::any_of(records_, [&](const Record& record) { return record.pass == pass && record.has_changed; });
}

std::set<std::string_view> Edits::changing_passes() const {
  std::set<std::string_view> passes;
  for (const Record& record : records_) {
    if (record.has_changed) passes.insert(record.pass);
  }
  return passes;
}

std::string_view Edits::reencoding_pass() const {
  const auto found = std::ranges::find(records_, Kind::encoding, &Record::kind);
  return found == records_.end() ? std::string_view() : found->pass;
}

// Only the members that both files have are compared.
bool Edits::removes_difference(const Record& a, const Record& b, bool outputs_are_equal) {
  if (!a.has_changed && !b.has_changed && a.kind == Kind::value) return false;
  std::vector<Item> in_a = items_of(a);
  std::vector<Item> in_b = items_of(b);
  if (!std::ranges::equal(in_a, in_b, {}, &Item::member, &Item::member)) {
    for (std::vector<Item>* items : {&in_a, &in_b}) std::ranges::stable_sort(*items, {}, &Item::member);
  }
  std::vector<std::pair<u64, u64>> old_positions;
  for (auto x = in_a.begin(), y = in_b.begin(); x != in_a.end() && y != in_b.end();) {
    if (x->member != y->member) {
      ++(x->member < y->member ? x : y);
      continue;
    }
    if (a.kind == Kind::order) {
      old_positions.emplace_back(x->before, y->before);
    } else if (x->before != y->before &&
               (x->after == y->after || (outputs_are_equal && (a.has_changed || b.has_changed)))) {
      return true;
    }
    ++x;
    ++y;
  }
  std::ranges::sort(old_positions);
  return !std::ranges::is_sorted(old_positions, {}, &std::pair<u64, u64>::second);
}

// A pass may record one field several times, as for the two tar archives of a deb. The nth is paired with the nth.
std::vector<Edits::Noise> Edits::noise_between(const Edits& a, const Edits& b, bool outputs_are_equal) {
  std::vector<Noise> noise;
  std::vector<bool> is_paired(b.records_.size());
  for (const Record& x : a.records_) {
    for (size_t i = 0; i < b.records_.size(); ++i) {
      const Record& y = b.records_[i];
      if (is_paired[i] || x.pass != y.pass || x.field.name != y.field.name || x.kind != y.kind) continue;
      is_paired[i] = true;
      if (removes_difference(x, y, outputs_are_equal))
        noise.push_back({x.pass, x.field.remark.empty() ? y.field : x.field});
      break;
    }
  }
  return noise;
}

}  // namespace canon
