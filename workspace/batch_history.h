// What earlier runs of a batch did to each entry of SRC, and whether that result is still right. An entry is a position
// in the mirror's source directory.
#pragma once

#include <map>
#include <set>

#include "workspace/journal.h"
#include "workspace/mirror.h"

namespace canon {

// Threads may share it, except during `read_again`.
class BatchHistory {
 public:
  // Waits while another process writes this shard's journal.
  BatchHistory(const Mirror& mirror, std::string destination, Shard shard, const Policy& policy);

  // Takes in what other shards have written since.
  void read_again();
  const Records& records() const { return records_; }
  const Record* earlier_record(size_t entry) const;
  const std::string& lists_fingerprint() const { return run_->lists_fingerprint; }

  // The value for Record::depends. `of_job` stands for the other files of the entry's job.
  std::string depends_of(size_t entry, const std::string& of_job, bool is_held_back) const;
  // The record with today's fingerprints, if the copy is still right.
  std::optional<Record> resume(size_t entry, const std::string& depends) const;
  std::string output_name(size_t entry, const Record& record) const;
  // An earlier run may have given a file another digest, and so another name.
  void remove_old_names(const Job& job, const std::map<size_t, std::string>& new_names) const;

  // It writes nothing when the journal says the same already.
  void append(size_t entry, Record record, bool resumed);
  // Syncs the journal, and compacts it if many records are outdated. No other call may follow.
  void close();

 private:
  bool is_settled(const Plan::Group& group) const;
  bool is_affected_by_lists(size_t entry, const Record& record) const;
  std::string dependencies_of(size_t entry, std::string text) const;

  const Mirror& mirror_;
  const Directory& source_;
  std::string destination_;
  Shard shard_;
  JournalWriter journal_;
  Records records_;
  std::atomic<u64> outdated_{0};
  std::shared_ptr<const RunSettings> run_;
  std::map<size_t, size_t> python_source_of_;
  std::set<const Plan::Group*> unsettled_;
};

}  // namespace canon
