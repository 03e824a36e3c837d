#include "normalizers/engine/large_archives.h"

#include <malloc.h>

#include <condition_variable>
#include <utility>

#include "support/bytes/spool.h"

namespace canon {
namespace {

// The thread that gives the turn back is not always the one that took it, so a mutex alone would not do.
std::mutex turn_mutex;
std::condition_variable turn_is_free;
bool is_turn_taken = false;

// Each member is one record: its name, and for each field the number of its kind and its value.
class SpooledDescription final : public Described {
 public:
  SpooledDescription(const Described& container, const Policy& policy)
      : own_(container.describe(policy)), own_date_(container.own_date()) {
    Spool spool;
    std::map<std::tuple<std::string, std::string_view, Cause, bool, bool>, size_t> numbers;
    ends_.reserve(own_.members.size() + 1);
    ends_.push_back(0);
    for (size_t i = 0; i < own_.members.size(); ++i) {
      std::string record;
      append_text(record, own_.members[i]);
      for (Field& field : own_.member_fields(i)) {
        const std::string value = std::exchange(field.value, {});
        const auto [kind, is_new] =
            numbers.try_emplace({field.name, field.pass, field.cause, field.derived, field.incidental}, kinds_.size());
        if (is_new) kinds_.push_back(field);
        append<u32>(record, kind->second);
        append_text(record, value);
      }
      spool.write(record);
      ends_.push_back(spool.size());
    }
    records_ = spool.finish();
    own_.members = std::vector<std::string>();
    own_.member_fields = [this](size_t member) { return fields_of(member); };
  }

  Description describe(const Policy& /*policy*/) const override {
    Description description = own_;
    description.members.reserve(ends_.size() - 1);
    for (size_t i = 0; i + 1 < ends_.size(); ++i) {
      const std::string record = record_of(i);
      Cursor cursor(record, "a member's record");
      description.members.emplace_back(take_text(cursor));
    }
    return description;
  }
  std::optional<i64> own_date() const override { return own_date_; }

 private:
  static void append_text(std::string& record, std::string_view text) {
    append<u32>(record, text.size());
    record += text;
  }
  static std::string_view take_text(Cursor& cursor) { return cursor.take(cursor.next<u32>()); }

  std::string record_of(size_t member) const { return records_.read(ends_[member], ends_[member + 1] - ends_[member]); }

  std::vector<Field> fields_of(size_t member) const {
    const std::string record = record_of(member);
    Cursor cursor(record, "a member's record");
    take_text(cursor);
    std::vector<Field> fields;
    while (!cursor.done()) {
      fields.push_back(kinds_[cursor.next<u32>()]);
      fields.back().value = take_text(cursor);
    }
    return fields;
  }

  Description own_;
  std::optional<i64> own_date_;
  std::vector<Field> kinds_;  // without values
  std::vector<u64> ends_;
  Blob records_;
};

}  // namespace

void Turn::wait() {
  std::call_once(asked_, [this] {
    std::unique_lock lock(turn_mutex);
    turn_is_free.wait(lock, [] { return !is_turn_taken; });
    is_turn_taken = has_turn_ = true;
  });
}

Turn::~Turn() {
  if (!has_turn_) return;
  ::malloc_trim(0);  // The next artifact's thread has another heap, and could not use what this one has freed.
  const std::scoped_lock lock(turn_mutex);
  is_turn_taken = false;
  turn_is_free.notify_one();
}

std::shared_ptr<const Described> spool_description(const Described& container, const Policy& policy) {
  return std::make_shared<SpooledDescription>(container, policy);
}

}  // namespace canon
