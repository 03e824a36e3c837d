// Builds Blobs of any length in scratch data, and limits what an artifact may unpack to.
#pragma once

#include <atomic>

#include "support/bytes/blob.h"

namespace canon {

// From here on, the memory for an archive's members outweighs the fixed buffers.
inline constexpr u64 many_members = 65536;

// Counts the bytes and the archive members that one artifact unpacks to.
class SizeBudget {
 public:
  explicit SizeBudget(u64 limit = UINT64_MAX, u64 member_limit = UINT64_MAX, bool limits_pieces = false)
      : limit_(limit), member_limit_(member_limit), limits_pieces_(limits_pieces) {}
  // For bytes that were counted before, or that canon wrote itself.
  static SizeBudget& unlimited();

  // Makes a decoder stop, without an error, once it has unpacked this many bytes.
  void stop_decoding_at(u64 size) { enough_ = size; }
  bool has_enough() const { return spent_ >= enough_; }

  void call_before_many_members(std::function<void()> prepare) { before_many_members_ = std::move(prepare); }
  // A reader says that one archive has at least this many members, before it stores them.
  void expect_members(u64 count) const;

  // These throw LimitExceeded.
  void check(u64 size) const;
  void spend(u64 size);
  void check_members(u64 count) const;
  void spend_members(u64 count);
  // For the pieces of a file that is no archive, such as the chunks of a PNG. It also throws Unsupported when there are
  // so many that they would take several times the file's size in memory.
  void check_pieces(u64 count, u64 file_size) const;
  bool limits_pieces() const { return limits_pieces_; }

  // Stores the members that `for_each(visit)` parses. When the input has room for too many (`most_possible`), they are
  // first counted without being stored, so that a refusal costs no memory.
  template <class Member>
  std::vector<Member> collect_members(u64 most_possible, const auto& for_each) {
    if (u64 count = 0; !fits(members_, most_possible, member_limit_))
      for_each([&](const Member&) { check_members(++count); });
    std::vector<Member> members;
    for_each([&](Member&& member) {
      members.push_back(std::move(member));
      expect_members(members.size());
    });
    spend_members(members.size());
    return members;
  }

 private:
  u64 limit_;
  u64 member_limit_;
  bool limits_pieces_;
  u64 enough_ = UINT64_MAX;
  std::function<void()> before_many_members_;
  std::atomic<u64> spent_{0};
  std::atomic<u64> members_{0};
};

// Collects a stream of any length.
class Spool {
 public:
  void write(std::string_view bytes);
  u64 size() const { return size_; }
  Blob finish();

 private:
  void flush();

  std::string buffer_;
  std::vector<Blob> chunks_;
  u64 size_ = 0;
};

// Builds a Blob from new bytes and existing Blobs, without copying the large ones.
class BlobBuilder {
 public:
  void append(std::string_view bytes);
  void append(const Blob& blob);
  void pad_to(u64 alignment);
  u64 size() const { return size_; }
  Blob finish();

 private:
  struct Piece {
    u64 literals_before;
    Blob blob;
  };
  Spool literals_;
  std::vector<Piece> pieces_;
  u64 size_ = 0;
};

}  // namespace canon
