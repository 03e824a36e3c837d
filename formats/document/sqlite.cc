#include "formats/document/sqlite.h"

#include <sqlite3.h>

#include "support/bytes/spool.h"
#include "support/text/text.h"

namespace canon::sqlite {
namespace {

void check(sqlite3* handle, int result) {
  if (result == SQLITE_NOMEM) throw std::bad_alloc();
  if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE)
    throw Malformed(fmt::format("SQLite cannot use the database: {}", sqlite3_errmsg(handle)));
}

std::string quoted_name(std::string_view name) { return '"' + replace_all(name, "\"", "\"\"") + '"'; }

}  // namespace

Database::Database(const Blob& bytes) : handle_(nullptr, sqlite3_close) {
  require(bytes.head(16) == std::string_view("SQLite format 3\0", 16), "the file is not an SQLite database");
  sqlite3* opened = nullptr;
  const int result = sqlite3_open(":memory:", &opened);
  handle_.reset(opened);
  check(opened, result);
  for (const int option : {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_TRUSTED_SCHEMA})
    check(opened, sqlite3_db_config(opened, option, 0, nullptr));
  check(opened, sqlite3_db_config(opened, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr));
  check(opened, sqlite3_drop_modules(opened, nullptr));
  auto* copy = static_cast<char*>(sqlite3_malloc64(bytes.size()));
  if (copy == nullptr) throw std::bad_alloc();
  const auto size = static_cast<sqlite3_int64>(bytes.size());
  check(opened, sqlite3_deserialize(opened, "main", reinterpret_cast<unsigned char*>(copy), size, size,
                                    SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE));
  bytes.read(0, {copy, static_cast<size_t>(size)});
  run("PRAGMA temp_store = MEMORY");
  require(run("PRAGMA integrity_check(1)") == std::vector<Row>{{"ok"}}, "the SQLite database is corrupt");
}

std::vector<Row> Database::run(const std::string& statement, const Row& values) {
  sqlite3_stmt* prepared = nullptr;
  check(handle_.get(), sqlite3_prepare_v2(handle_.get(), statement.c_str(), -1, &prepared, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(prepared, sqlite3_finalize);
  int number = 0;
  for (const std::string& value : values)
    check(handle_.get(), sqlite3_bind_text64(prepared, ++number, value.data(), value.size(), nullptr, SQLITE_UTF8));
  std::vector<Row> rows;
  for (int result = sqlite3_step(prepared); result != SQLITE_DONE; result = sqlite3_step(prepared)) {
    check(handle_.get(), result);
    Row& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(prepared); ++column) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(prepared, column));
      row.emplace_back(text != nullptr ? text : "", static_cast<size_t>(sqlite3_column_bytes(prepared, column)));
    }
  }
  return rows;
}

Blob Database::compacted() {
  run("VACUUM");
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> image(sqlite3_serialize(handle_.get(), "main", &size, 0),
                                                              sqlite3_free);
  if (!image) throw std::bad_alloc();
  std::string bytes(reinterpret_cast<const char*>(image.get()), static_cast<size_t>(size));
  // These count the transactions and the changes of the schema so far.
  for (const u64 counter : {24U, 40U, 92U}) store<u32>(bytes, counter, 1, big);
  return Blob(std::move(bytes));
}

Blob Database::dump() {
  Spool out;
  const auto write = [&](const std::vector<Row>& rows) {
    for (const Row& row : rows) {
      for (const std::string& value : row) out.write(fmt::format("{}:{},", value.size(), value));
      out.write("\n");
    }
  };
  write(run("SELECT type, name, sql FROM sqlite_master ORDER BY name"));
  for (const Row& table : run("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")) {
    std::vector<std::string> columns;
    for (const Row& column : run("PRAGMA table_info(" + quoted_name(table[0]) + ")"))
      columns.push_back(fmt::format("typeof({0}), {0}", quoted_name(column.at(1))));
    write({table});
    write(run(fmt::format("SELECT {} FROM {} ORDER BY rowid", join(columns, ", "), quoted_name(table[0]))));
  }
  return out.finish();
}

}  // namespace canon::sqlite
