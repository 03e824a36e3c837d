// An SQLite database in memory. Its triggers and views never run. Errors are Malformed.
#pragma once

#include <memory>
#include <vector>

#include "support/bytes/blob.h"

struct sqlite3;

namespace canon::sqlite {

using Row = std::vector<std::string>;

class Database {
 public:
  explicit Database(const Blob& bytes);

  // Runs one statement. Values go in and come out as text, and each column's type converts them.
  std::vector<Row> run(const std::string& statement, const Row& values = {});

  // The file, without traces of earlier edits.
  Blob compacted();
  // The schema and all rows, in a layout that does not depend on SQLite's version.
  Blob dump();

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace canon::sqlite
