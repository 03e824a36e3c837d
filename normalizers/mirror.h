// Writing normalized copies. The input is never touched.
#pragma once

#include "normalizers/folder.h"

namespace canon {

// A copy of a folder, entry by entry. Threads may share it.
class Mirror {
 public:
  // Throws Failure when one folder lies in the other.
  Mirror(const std::string& source, std::string destination, const Policy& policy, bool sync);

  const Folder& source() const { return source_; }
  std::string destination_of(const TreeEntry& entry) const;

  // Folders, symlinks and whatever else is no regular file. `report` hears of failures.
  void copy_structure(const ResultSink& report) const;
  // Returns what it wrote.
  Blob copy_file(const TreeEntry& entry, const InputFile& file, FileResult& result) const;
  // Gives folders their modes and times, which has to come last.
  void finish(const ResultSink& report) const;

 private:
  void for_each_non_file(const ResultSink& report,
                         const std::function<void(const TreeEntry&, const FileStatus&)>& work) const;

  std::string destination_;
  const Policy& policy_;
  bool sync_;
  Folder source_;
};

// `normalize -o`, for a file or a folder. A corrupt file that was named gives no output.
void normalize_to(const std::string& input, const std::string& output, const Policy& policy, bool sync,
                  const ResultSink& report);

}  // namespace canon
