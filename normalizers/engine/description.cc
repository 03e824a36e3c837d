#include "normalizers/engine/description.h"

#include <fmt/core.h>

#include <unordered_map>

#include "normalizers/shared/umask.h"
#include "support/text/calendar.h"
#include "support/text/text.h"

namespace canon {
namespace {

using Visit = std::function<void(const FieldDifference&)>;
using Pairs = std::vector<std::pair<size_t, size_t>>;

std::vector<std::string_view> names_of(const std::vector<Field>& fields) {
  std::vector<std::string_view> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.emplace_back(field.name);
  return names;
}

void compare_order(const Description& a, const Description& b, Pairs common, const Visit& visit) {
  std::erase_if(common, [](const auto& pair) { return pair.first == unpaired || pair.second == unpaired; });
  Pairs as_in_b = common;
  std::ranges::sort(as_in_b, {}, &Pairs::value_type::second);
  const auto start = static_cast<size_t>(std::ranges::mismatch(common, as_in_b).in1 - common.begin());
  if (start == common.size()) return;
  const auto listed = [&](const Pairs& order, std::string_view pass) {
    constexpr size_t shown = 4;
    std::vector<std::string> names(start > 0 ? 1 : 0, "…");
    for (size_t i = start; i < std::min(start + shown, order.size()); ++i) names.push_back(a.members[order[i].first]);
    if (start + shown < order.size()) names.emplace_back("…");
    return plain_field("member order", join(names, ", "), Cause::member_order, pass);
  };
  const Field x = listed(common, a.order_pass);
  const Field y = listed(as_in_b, b.order_pass);
  visit({"", &x, &y});
}

}  // namespace

Field plain_field(std::string name, std::string value, Cause cause, std::string_view pass) {
  return {std::move(name), std::move(value), pass, cause, false};
}

Field noise_field(std::string name, std::string value, std::string_view pass) {
  return plain_field(std::move(name), std::move(value), Cause::content, pass);
}

Field derived_field(std::string name, std::string value, std::string_view pass) {
  return {std::move(name), std::move(value), pass, Cause::content, true};
}

Field incidental_field(std::string name, std::string value, std::string_view pass) {
  return {std::move(name), std::move(value), pass, Cause::content, true, true};
}

Field time_field(std::string name, i64 time, std::string_view pass) {
  return plain_field(std::move(name), format_time(time), Cause::timestamp, pass);
}

Field mode_field(u64 mode) {
  return plain_field("mode", fmt::format("{:04o}", mode & 07777U), Cause::permissions, umask_pass.name);
}

Description with_fields(std::vector<Field> fields) {
  Description description;
  description.fields = std::move(fields);
  return description;
}

Pairs pair_by_name(const std::vector<std::string_view>& a, const std::vector<std::string_view>& b) {
  Pairs pairs;
  pairs.reserve(a.size());
  if (a == b) {
    for (size_t i = 0; i < a.size(); ++i) pairs.emplace_back(i, i);
    return pairs;
  }
  std::unordered_map<std::string_view, size_t> first(b.size());
  std::vector<size_t> next(b.size());  // the next occurrence of the same name
  for (size_t j = b.size(); j-- > 0;) next[j] = std::exchange(first.try_emplace(b[j], unpaired).first->second, j);
  std::vector<bool> taken(b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    const auto found = first.find(a[i]);
    const size_t j = found == first.end() ? unpaired : found->second;
    pairs.emplace_back(i, j);
    if (j == unpaired) continue;
    taken[j] = true;
    found->second = next[j];
  }
  for (size_t j = 0; j < b.size(); ++j) {
    if (!taken[j]) pairs.emplace_back(unpaired, j);
  }
  return pairs;
}

void for_each_difference(std::string_view member, const std::vector<Field>& a, const std::vector<Field>& b,
                         const Visit& visit) {
  for (const auto& [i, j] : pair_by_name(names_of(a), names_of(b))) {
    Field absent;
    if (i == unpaired || j == unpaired) {
      absent = i == unpaired ? b[j] : a[i];
      absent.value.clear();
    }
    const Field& x = i == unpaired ? absent : a[i];
    const Field& y = j == unpaired ? absent : b[j];
    if (x.value != y.value) visit({member, &x, &y});
  }
}

void for_each_difference(const Description& a, const Description& b, const Visit& visit) {
  for_each_difference("", a.fields, b.fields, visit);
  const Pairs pairs = pair_by_name({a.members.begin(), a.members.end()}, {b.members.begin(), b.members.end()});
  for (const auto& [i, j] : pairs) {
    if (j == unpaired)
      visit({a.members[i], &a.member_fields(i).front(), nullptr});
    else if (i == unpaired)
      visit({b.members[j], nullptr, &b.member_fields(j).front()});
    else
      for_each_difference(a.members[i], a.member_fields(i), b.member_fields(j), visit);
  }
  compare_order(a, b, pairs, visit);
}

}  // namespace canon
