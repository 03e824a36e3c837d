#include "verifier/audit/origin.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <ctime>

#include "formats/package/deb822.h"
#include "formats/package/debian_changelog.h"
#include "formats/package/rpm/package.h"
#include "support/os/file.h"
#include "support/text/calendar.h"
#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/compare/build_records.h"
#include "verifier/scan/dates.h"
#include "verifier/scan/paths.h"

namespace canon {
namespace {

constexpr i64 hour = 3600;

// A record is written at the end of its build.
Period ending_at(i64 time) { return {time - 12 * hour, time + hour}; }

BuildOrigin read_buildinfo(std::string_view text) {
  const auto field = [&](std::string_view name) { return trim(deb822::find(text, name).value_or("")); };
  static const Regex epoch(R"re(SOURCE_DATE_EPOCH="(\d{1,10})")re");
  BuildOrigin origin;
  if (field("Build-Path").starts_with('/')) origin.directories.emplace_back(field("Build-Path"));
  std::string_view kernel = field("Build-Kernel-Version");
  origin.kernel = take_until(kernel, ' ');
  if (const std::optional<i64> time = parse_mail_date(field("Build-Date"))) origin.period = ending_at(*time);
  if (const auto match = epoch.search(field("Environment")))
    origin.source_date = static_cast<i64>(*parse_number((*match)[1]));
  return origin;
}

// A reproducible rpm has a made-up host, and the date of its source as its build time.
BuildOrigin read_rpm_header(const Blob& file, std::optional<i64> source_date) {
  const rpm::Header header = rpm::read_headers(file, SizeBudget::unlimited()).first.header;
  BuildOrigin origin;
  if (!is_one_of(header.text(RPMTAG_BUILDHOST), {"localhost", "reproducible"}))
    origin.host = header.text(RPMTAG_BUILDHOST);
  const auto time = static_cast<i64>(header.number(RPMTAG_BUILDTIME).value_or(0));
  if (time > default_epoch && time != source_date) origin.period = ending_at(time);
  return origin;
}

// A binary-only upload is built with the date of its own entry, which has a changelog to itself.
std::optional<i64> date_of_binary_upload(const Node& deb) {
  static const Regex name(R"(usr/share/doc/[^/]+/changelog\.Debian\.[\w-]+\.gz)");
  for (size_t i = 0; i < deb.parts.size(); ++i) {
    if (name.matches(deb.parts.name(i))) return debian_changelog::newest_date(deb.parts.at(i)->input);
  }
  return std::nullopt;
}

// Many files name such a directory, wherever they were built.
bool is_too_common(std::string_view directory) {
  return is_system_path(directory) || is_one_of(directory, {"/", "/tmp", "/root", "/home", "/mnt", "/opt", "/srv",
                                                            "/usr", "/usr/src", "/var", "/var/tmp"});
}

}  // namespace

BuildOrigin BuildOrigin::completed_by(const BuildOrigin& other) const {
  BuildOrigin all = *this;
  if (directories.empty()) all.directories = other.directories;
  for (const auto text : {&BuildOrigin::home, &BuildOrigin::user, &BuildOrigin::host, &BuildOrigin::kernel}) {
    if ((all.*text).empty()) all.*text = other.*text;
  }
  if (!period) all.period = other.period;
  if (!source_date) all.source_date = other.source_date;
  return all;
}

std::vector<std::string> BuildOrigin::phrases() const {
  std::vector<std::string> all;
  const auto add = [&](std::string_view what, const std::string& value) {
    if (!value.empty()) all.push_back(fmt::format("the {} {}", what, value));
  };
  for (const std::string& directory : directories) add("directory", directory);
  if (period) add("time from", fmt::format("{} to {}", format_time(period->first), format_time(period->last)));
  add("user", user);
  add("host", host);
  add("kernel", kernel);
  add("home directory", home);
  return all;
}

Period parse_build_time(std::string_view text) {
  static const Regex seconds(R"(@?(\d{9,10}))");
  static const Regex date(fmt::format("{}|{}", date_pattern(), compact_date_pattern()));
  i64 time = 0;
  if (const auto match = seconds.match(text)) {
    time = static_cast<i64>(*parse_number((*match)[1]));
  } else if (const SpelledDate spelled = parse_spelled_date(text); date.matches(text) && spelled.has_day) {
    time = to_time(spelled.date) - spelled.offset.value_or(0) + (spelled.has_time ? 0 : 12 * hour);
  } else {
    throw Failure(
        fmt::format("--built takes seconds since 1970 or a date such as 2024-03-04T05:06:07Z, not '{}'", text));
  }
  return Period{time, time}.widened(12 * hour);
}

BuildOrigin recorded_origin(const std::string& path, const Node& node) {
  BuildOrigin own;
  own.source_date = node.format == "deb" ? date_of_binary_upload(node) : std::nullopt;
  if (!own.source_date && node.document) own.source_date = node.document->own_date();
  if (node.format == "rpm")
    return if_readable([&] { return read_rpm_header(node.input, own.source_date); }).value_or(own).completed_by(own);
  const std::string record = node.format == "deb" ? find_build_record(path) : "";
  return record.empty() ? own : read_buildinfo(read_file(record).head(16 * mib)).completed_by(own);
}

BuildOrigin this_machine() {
  BuildOrigin origin;
  // The shell's PWD may lead through a symlink, and compilers record it.
  const std::string directory = real_path(".");
  const std::string logical = environment("PWD").value_or(directory);
  if (!is_too_common(directory)) origin.directories.push_back(directory);
  if (logical != directory && logical.starts_with('/') && !is_too_common(logical) && real_path(logical) == directory)
    origin.directories.push_back(logical);
  if (const std::string home = environment("HOME").value_or("/"); home.starts_with('/') && !is_too_common(home))
    origin.home = home;
  if (const passwd* account = ::getpwuid(::getuid())) origin.user = account->pw_name;
  if (utsname system{}; ::uname(&system) == 0) {
    origin.host = system.nodename;
    origin.kernel = system.release;
  }
  const i64 now = std::time(nullptr);
  origin.period = {now - 24 * hour, now + 60};
  return origin;
}

}  // namespace canon
