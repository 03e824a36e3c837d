// What the passes did to one file. Each pass records the values that it looked at, as they were before and after it.
//
// A pass changed the file when some value differs from before to after. That is what -v and the journals list. A pass
// removed noise between two files when a value differed between them before it, and no longer does. That is what verify
// lists. So a pass records a value even when it is canonical already.
#pragma once

#include <concepts>
#include <functional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "support/bytes/blob.h"

namespace canon {

class Edits {
 public:
  enum class Detail : u8 { nothing, passes, values };

  // What a value is called in a report.
  struct Field {
    std::string_view name;
    std::string_view remark;  // for the report, when the value differed and was ignored
    Field(const char* text, std::string_view note = {}) : name(text), remark(note) {}
  };

  // Any number of numbers, texts and Blobs, reduced to a hash that holds for this run only.
  class Value {
   public:
    template <class... Pieces>
    explicit Value(const Pieces&... pieces) {
      (add(pieces), ...);
    }
    void add(std::integral auto number) { mix(static_cast<u64>(number)); }
    void add(std::string_view text);
    void add(const Blob& bytes);
    u64 hash() const { return hash_; }

   private:
    void mix(u64 piece);
    u64 hash_ = 0;
  };

  struct Noise {
    std::string_view pass;
    Field field;
  };

  explicit Edits(Detail detail = Detail::nothing) : detail_(detail) {}
  // The engine names the pass that runs next.
  void start(std::string_view pass) { pass_ = pass; }

  // These run `edit`. They call the other functions only when someone has asked for the record.
  using Edit = std::function<void()>;
  using NameOf = std::function<std::string(size_t)>;
  void track(const Field& field, const std::function<Value()>& value, const Edit& edit);
  // For a value that each member of a container has. `edit` must not move the members.
  void track_each(const Field& field, size_t count, const NameOf& name_of, const std::function<Value(size_t)>& value_of,
                  const Edit& edit);

  // The members are about to get this order, which lists their present positions.
  void reorder(const Field& field, std::span<const size_t> order, const NameOf& name_of);
  // The pass has the writer frame or compress the content anew. `settings` is what is known of the old way. Only the
  // writer shows whether that changes any byte, so the pass also stands for a change that no other value accounts for.
  void reencode(const Field& field, const Value& settings = Value());

  bool has_changes_by(std::string_view pass) const;
  std::set<std::string_view> changing_passes() const;
  // Empty when no pass has called `reencode`.
  std::string_view reencoding_pass() const;

  // The passes that made a value of `a` and `b` equal. When the two outputs are equal, every value counts as equal.
  static std::vector<Noise> noise_between(const Edits& a, const Edits& b, bool outputs_are_equal);

 private:
  enum class Kind : u8 { value, order, encoding };
  struct Item {
    u64 member;  // the hash of its name
    u64 before;  // the hash of the value, or the member's position
    u64 after;
  };
  struct Record {
    std::string_view pass;
    Field field;
    Kind kind;
    bool has_changed = false;
    Blob items = {};  // in scratch data; only with Detail::values
  };

  void add(const Field& field, Kind kind, const std::vector<Item>& items);
  static std::vector<Item> items_of(const Record& record);
  static bool removes_difference(const Record& a, const Record& b, bool outputs_are_equal);

  Detail detail_;
  std::string_view pass_;
  std::vector<Record> records_;
};

}  // namespace canon
