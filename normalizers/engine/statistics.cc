#include "normalizers/engine/statistics.h"

#include <fmt/core.h>

namespace canon {

Statistics::Run::Run(Statistics* statistics, std::string_view name, std::string_view step) : statistics_(statistics) {
  if (statistics_ == nullptr) return;
  const std::scoped_lock lock(statistics_->mutex_);
  row_ = &statistics_->rows_[step.empty() ? std::string(name) : fmt::format("{} ({})", name, step)];
  row_->is_pass = step.empty();
  ++row_->runs;
  start_ = std::chrono::steady_clock::now();
}

Statistics::Run::~Run() {
  if (statistics_ == nullptr) return;
  const auto time = std::chrono::steady_clock::now() - start_;
  const std::scoped_lock lock(statistics_->mutex_);
  row_->time += time;
}

void Statistics::Run::set_outcome(bool has_changed, bool has_declined) {
  if (statistics_ == nullptr) return;
  const std::scoped_lock lock(statistics_->mutex_);
  row_->changed += has_changed ? 1 : 0;
  row_->declined += has_declined ? 1 : 0;
}

}  // namespace canon
