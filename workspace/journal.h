// What a batch has done: JSON lines under DEST/.canon-batch, one file for each shard. docs/guide/batch.md gives the
// fields.
//
// A file is appended to, or replaced as a whole, so a kill can tear its last line and nothing else. A line that does
// not parse is passed over, which at worst does a file again. Each run starts with a line of its settings, which hold
// for the records after it.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "workspace/directory.h"

namespace canon {

inline constexpr int journal_version = 1;
inline constexpr std::string_view journal_directory = ".canon-batch";

// The files of SRC that a batch mirrors.
bool is_batch_input(const TreeEntry& entry);

struct Shard {
  u64 index = 0;
  u64 count = 1;

  // By a hash of the path below SRC, which is the same on every machine and in every release.
  bool holds(std::string_view name) const;
};

// Enough to tell that a file is unchanged, usually without reading it.
struct FileFingerprint {
  std::string sha256;
  u64 size = 0;
  u64 mode = 0;
  i64 modified = 0;  // in nanoseconds
  i64 changed = 0;

  static FileFingerprint of(const FileStatus& status, std::string sha256);
  bool operator==(const FileFingerprint&) const = default;
  // A copy or a restore changes only the ctime.
  bool looks_like(const FileFingerprint& other) const {
    return size == other.size && mode == other.mode && modified == other.modified;
  }
};

struct RunSettings {
  std::string options;            // from settings_of
  std::string lists_fingerprint;  // stands for the digests and signatures that SRC held
};

struct Record {
  struct Remark {
    std::string kind;
    std::string path;  // below SRC
    std::string message;
  };

  std::string name;         // as journal_name gives it
  std::string output_name;  // in DEST, if that is another name, which has a new digest or build-id in it
  i64 written = 0;          // in nanoseconds
  FileFingerprint input;
  FileFingerprint output;
  std::string format;
  std::vector<std::string> passes;
  std::vector<Remark> remarks;
  std::string group;    // the same for files that were linked when they were written
  std::string depends;  // stands for the other files that the output depends on, such as a bytecode cache's source
  std::string error;    // There is no output then.
  bool is_bad = false;  // The input is corrupt, and was copied as it is.

  std::shared_ptr<const RunSettings> run;
};

// JSON holds only Unicode, so other bytes are escaped, in a way that keeps two names apart.
std::string journal_name(std::string_view name);
// All that decides about an output's bytes, as JSON text.
std::string settings_of(const FormOptions& form_options);

using Records = std::unordered_map<std::string, Record>;
struct Journals {
  Records records;   // the latest of each name, from all shards
  u64 outdated = 0;  // the number of all other records
};
// Throws Failure for a journal of a later version.
Journals read_journals(const std::string& destination);

// Drops the outdated records from this shard's journal, and from those of another number of shards. It spares a journal
// that some process is writing, and deletes one that has no other records.
void compact_journals(const std::string& destination, Shard shard);

// Threads may share it.
class JournalWriter {
 public:
  // Waits while another process writes this shard's journal.
  // A private journal does not show other users the names in a private directory.
  JournalWriter(const std::string& destination, Shard shard, bool is_private);

  void append(const Record& record);
  // Syncs the journal, and leaves it to other processes.
  void close();

 private:
  std::string path_;
  Descriptor file_;
  std::mutex mutex_;
  bool started_ = false;
};

}  // namespace canon
