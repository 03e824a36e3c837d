// dtl takes time and memory in proportion to the length times the number of edits. Two things keep that small. Items
// that only one side has can never be common, so they are left out first. And the search runs on a fixed allowance.
#include "verifier/detect/diff.h"

#include <algorithm>
#include <dtl/dtl.hpp>
#include <unordered_map>

namespace canon {
namespace {

struct Side {
  std::vector<size_t> ids;
  std::vector<size_t> positions;
};

// Once the allowance is used up, it calls all items equal, which ends the search at once.
class LimitedCompare : public dtl::Compare<size_t> {
 public:
  explicit LimitedCompare(size_t* allowance = nullptr) : allowance_(allowance) {}
  bool impl(const size_t& x, const size_t& y) const override {
    if (x == y || *allowance_ == 0) return true;
    --*allowance_;
    return false;
  }

 private:
  size_t* allowance_;
};

using Matches = std::vector<std::pair<size_t, size_t>>;

void add_common_items(const Side& a, const Side& b, Matches& matches) {
  size_t allowance = std::min<size_t>(1'000'000, 10'000 + 200 * (a.ids.size() + b.ids.size()));
  if (a.ids.empty() || b.ids.empty()) return;
  dtl::Diff<size_t, std::vector<size_t>, LimitedCompare> search(a.ids, b.ids, LimitedCompare(&allowance));
  search.compose();
  if (allowance == 0) return;
  size_t i = 0;
  size_t j = 0;
  for (const auto& [id, step] : search.getSes().getSequence()) {
    if (step.type == dtl::SES_COMMON && i < a.ids.size() && j < b.ids.size() && a.ids[i] == b.ids[j])
      matches.emplace_back(a.positions[i], b.positions[j]);
    if (step.type != dtl::SES_ADD) ++i;
    if (step.type != dtl::SES_DELETE) ++j;
  }
}

}  // namespace

std::vector<Hunk> diff(std::span<const std::string_view> a, std::span<const std::string_view> b) {
  const auto start = static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  while (a.size() > start && b.size() > start && a.back() == b.back()) {
    a = a.first(a.size() - 1);
    b = b.first(b.size() - 1);
  }
  std::unordered_map<std::string_view, size_t> ids;
  for (size_t i = start; i < a.size(); ++i) ids.try_emplace(a[i], ids.size());
  std::vector<bool> is_in_b(ids.size());
  Side x;
  Side y;
  for (size_t j = start; j < b.size(); ++j) {
    const auto found = ids.find(b[j]);
    if (found == ids.end()) continue;
    is_in_b[found->second] = true;
    y.ids.push_back(found->second);
    y.positions.push_back(j);
  }
  for (size_t i = start; i < a.size(); ++i) {
    if (!is_in_b[ids[a[i]]]) continue;
    x.ids.push_back(ids[a[i]]);
    x.positions.push_back(i);
  }
  Matches matches;
  add_common_items(x, y, matches);
  matches.emplace_back(a.size(), b.size());
  std::vector<Hunk> hunks;
  Hunk next{start, 0, start, 0};
  for (const auto& [i, j] : matches) {
    if (i > next.a_start || j > next.b_start) hunks.push_back({next.a_start, i, next.b_start, j});
    next = {i + 1, 0, j + 1, 0};
  }
  return hunks;
}

}  // namespace canon
