// The indexes of an rpm repository as SQLite databases. Each also records the digest of the XML index that it repeats.
#include "formats/document/digest_list.h"
#include "formats/document/sqlite.h"
#include "normalizers/package/lists/rpm_md.h"
#include "normalizers/package/rpm/facts.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

using File = ListVisitor::File;
using sqlite::Row;

class Walker {
 public:
  Walker(const Blob& list, ListVisitor& visitor) : database_(list), visitor_(visitor), list_(list) {}

  Blob run() {
    for (const Row& row : database_.run("SELECT rowid, checksum FROM db_info")) {
      const File xml = visitor_.file(visitor_.listing().partner, {.may_be_false = true});
      const Hash hash = digest_list::hash_of_size(row[1].size() / 2).value_or(Hash::sha256);
      set("db_info", row[0], "checksum", row[1], follow_hex(visitor_, xml, hash, row[1]));
    }
    has_table("provides") ? walk_primary() : walk_by_package_id();
    // SQLite's own bytes change between its versions, so the compare form cannot hold them.
    if (visitor_.policy().profile == Profile::compare) return database_.dump();
    return has_changed_ ? database_.compacted() : list_;
  }

 private:
  bool has_table(const std::string& name) {
    return !database_.run("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", {name}).empty();
  }

  void edit(const std::string& statement, const Row& values) {
    database_.run(statement, values);
    has_changed_ = true;
  }

  void set(const char* table, const std::string& row, const char* column, const std::string& old,
           const std::string& now) {
    if (now != old) edit(fmt::format("UPDATE {} SET {} = ? WHERE rowid = ?", table, column), {now, row});
  }

  // The rows of a query, by their first column.
  std::map<std::string, std::vector<Row>> by_package(const std::string& query) {
    std::map<std::string, std::vector<Row>> rows;
    for (Row& row : database_.run(query)) rows[row[0]].push_back(row);
    return rows;
  }

  void walk_primary() {
    constexpr auto facts =
        std::to_array<std::pair<const char*, std::string_view>>({{"time_file", mtime_fact},
                                                                 {"time_build", rpm::build_time_fact},
                                                                 {"size_package", size_fact},
                                                                 {"size_installed", rpm::installed_size_fact},
                                                                 {"size_archive", rpm::archive_size_fact},
                                                                 {"rpm_buildhost", rpm::build_host_fact},
                                                                 {"rpm_header_start", rpm::header_start_fact},
                                                                 {"rpm_header_end", rpm::header_end_fact}});
    std::string columns = "pkgKey, location_href, checksum_type, pkgId";
    for (const auto& [column, fact] : facts) columns += fmt::format(", {}", column);
    auto provides = by_package(
        fmt::format("SELECT pkgKey, rowid, version FROM provides WHERE name = '{}' ORDER BY rowid", rpm::provided_id));
    for (const Row& row : database_.run("SELECT " + columns + " FROM packages ORDER BY pkgKey")) {
      const File file = visitor_.file(rpm_md_path(visitor_, row[1]));
      set("packages", row[0], "pkgId", row[3], follow_hex(visitor_, file, rpm_md_hash(row[2]), row[3]));
      size_t next = 4;
      for (const auto& [column, fact] : facts) {
        const std::string& old = row[next++];
        if (!old.empty()) set("packages", row[0], column, old, visitor_.fact(file, fact, old));
      }
      walk_provided_ids(file, provides[row[0]]);
    }
  }

  void walk_provided_ids(File file, const std::vector<Row>& provides) {
    std::vector<std::string> ids;
    ids.reserve(provides.size());
    for (const Row& provided : provides) ids.push_back(provided[2]);
    const auto new_ids = follow_lines(visitor_, file, rpm::build_ids_fact, ids);
    for (size_t i = 0; new_ids && new_ids->size() == ids.size() && i < ids.size(); ++i)
      set("provides", provides[i][1], "version", ids[i], (*new_ids)[i]);
  }

  void walk_by_package_id() {
    std::map<std::string, std::vector<Row>> directories;
    if (has_table("filelist"))
      directories = by_package(
          "SELECT pkgKey, rowid, dirname, filenames, filetypes FROM filelist WHERE dirname || '/' GLOB "
          "'*/.build-id/*'");
    for (const Row& row : database_.run("SELECT pkgKey, pkgId FROM packages ORDER BY pkgKey")) {
      std::string id = row[1];
      const File file = follow_package_id(visitor_, id);
      set("packages", row[0], "pkgId", row[1], id);
      walk_build_id_paths(file, row[0], directories[row[0]]);
    }
  }

  // A row has one directory, the names in it with slashes between, and a letter for the type of each.
  void walk_build_id_paths(File file, const std::string& package, const std::vector<Row>& rows) {
    std::vector<std::string> paths;
    for (const Row& row : rows) {
      const std::vector<std::string_view> names = split(row[3], '/');
      require(names.size() == row[4].size(), "a row of the file list has more or fewer types than names");
      for (size_t i = 0; i < names.size(); ++i)
        paths.push_back(fmt::format("{}/{}{}", row[2], names[i], row[4][i] == 'd' ? "/" : ""));
    }
    const auto new_paths = follow_lines(visitor_, file, rpm::build_id_paths_fact, paths);
    if (!new_paths) return;
    for (const Row& row : rows) edit("DELETE FROM filelist WHERE rowid = ?", {row[1]});
    std::map<std::string, std::pair<std::vector<std::string_view>, std::string>> new_rows;
    for (std::string_view path : *new_paths) {
      const bool is_directory = path.ends_with('/');
      path.remove_suffix(is_directory ? 1 : 0);
      auto& [names, types] = new_rows[std::string(directory_of(path))];
      names.push_back(base_name(path));
      types += is_directory ? 'd' : 'f';
    }
    for (const auto& [directory, entries] : new_rows) {
      edit("INSERT INTO filelist (pkgKey, dirname, filenames, filetypes) VALUES (?, ?, ?, ?)",
           {package, directory, join(entries.first, "/"), entries.second});
    }
  }

  sqlite::Database database_;
  ListVisitor& visitor_;
  const Blob& list_;
  bool has_changed_ = false;
};

}  // namespace

constinit const ListFormat rpm_database_list{
    "rpm-md-database", ListFormat::Kind::external, nullptr,
    [](const Blob& list, ListVisitor& visitor) { return Walker(list, visitor).run(); }};

}  // namespace canon
