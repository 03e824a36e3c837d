#include "rebuild/variations.h"

#include <sys/personality.h>
#include <unistd.h>

#include <chrono>

#include "preload/settings.h"
#include "support/os/atomic_file.h"
#include "support/text/path.h"
#include "support/text/text.h"

namespace canon {
namespace {

constexpr const char* other_user = "other-builder";
constexpr const char* other_host = "other-build-host";
// Estonian sorts z before t and writes a decimal comma. Far more programs have German messages than Estonian ones.
constexpr const char* other_locale = "et_EE.UTF-8";
constexpr const char* other_languages = "de:fr";

std::string file_in(const Site& site, std::string_view name) { return join_path(site.work, name); }

std::string project_name(const Site& site) { return site.source == "/" ? "root" : std::string(base_name(site.source)); }

// Writes a copy of /etc/NAME that starts with `line`.
void extend_system_file(const Site& site, const std::string& name, const std::string& line) {
  const std::string path = "/etc/" + name;
  write_file(file_in(site, name), Blob(line + naming_failures(path, [&] { return read_file(path).str(); })));
}

void add_bwrap_options(Setup& setup, std::initializer_list<std::string> options) {
  setup.bwrap_options.insert(setup.bwrap_options.end(), options);
}

void vary_build_path(Setup& setup, const Site& site, bool on) {
  if (on) setup.process.directory = file_in(site, fmt::format("second/build/{}-copy", project_name(site)));
}

// Each build's clock starts at one of two instants, so that the seconds between builds do not look like chance. Both
// lie ahead of the real time, since make objects to files from the future.
std::chrono::seconds clock_start(const Site& site, bool on) {
  using namespace std::chrono;
  const seconds first = floor<minutes>(seconds(site.started)) + days(2) + seconds(5);
  // With or without the other zone, the year, the month, the day and the weekday all change.
  return on ? first + days(400) + hours(6) + minutes(23) + seconds(17) : first;
}

void vary_time(Setup& setup, const Site& site, bool on) {
  using namespace std::chrono;
  const nanoseconds now = system_clock::now().time_since_epoch() - longest_tick;
  const nanoseconds start = clock_start(site, on);
  setup.process.environment[preload::clock_variable] =
      fmt::format("{} {}", now.count(), std::max<nanoseconds>(start - now, hours(1)).count());
  setup.is_fresh_checkout = on && link_status_if_exists(join_path(site.source, ".git"));
}

// The zones are 26 hours apart, so that every instant has two dates. Only glibc reads a zone that has no file.
void vary_timezone(Setup& setup, const Site& /*site*/, bool on) {
  const std::string zone = on ? "GMT-14" : "GMT+12";
  setup.process.environment["TZ"] = status_if_exists("/usr/share/zoneinfo/Etc/" + zone) ? "Etc/" + zone : zone;
}

void compile_locale(const Site& site) {
  make_directories(file_in(site, "locales"));
  Process localedef{{"localedef", "-i", "et_EE", "-f", "UTF-8", join_path(file_in(site, "locales"), other_locale)},
                    site.work,
                    file_in(site, "localedef.log")};
  if (run_process(localedef)) throw Failure("localedef cannot compile et_EE; install the package locales");
}

void vary_locale(Setup& setup, const Site& site, bool on) {
  Environment& environment = setup.process.environment;
  environment["LANG"] = environment["LC_ALL"] = on ? other_locale : "C.UTF-8";
  environment.erase("LANGUAGE");
  if (!on) return;
  environment["LANGUAGE"] = other_languages;
  environment["LOCPATH"] = file_in(site, "locales");
}

void vary_umask(Setup& setup, const Site& /*site*/, bool on) {
  setup.process.umask = on ? 002 : 022;
  setup.is_group_writable = on;
}

std::string other_id() { return ::getuid() == 1234 || ::getgid() == 1234 ? "1235" : "1234"; }

void add_user(const Site& site) {
  const std::string home = environment("HOME").value_or("/");
  extend_system_file(site, "passwd",
                     fmt::format("{0}:x:{1}:{1}:Other Builder:{2}:/bin/sh\n", other_user, other_id(), home));
  extend_system_file(site, "group", fmt::format("{}:x:{}:\n", other_user, other_id()));
}

void vary_user(Setup& setup, const Site& site, bool on) {
  if (!on) return;
  setup.process.environment["USER"] = setup.process.environment["LOGNAME"] = other_user;
  add_bwrap_options(setup,
                    {"--unshare-user", "--uid", other_id(), "--gid", other_id(), "--cap-drop", "ALL", "--ro-bind",
                     file_in(site, "passwd"), "/etc/passwd", "--ro-bind", file_in(site, "group"), "/etc/group"});
}

// rpmbuild and Java look up their host's name.
void add_host(const Site& site) {
  extend_system_file(site, "hosts", fmt::format("127.0.1.2 {}\n", other_host));
  write_file(file_in(site, "hostname"), Blob(fmt::format("{}\n", other_host)));
}

void vary_host(Setup& setup, const Site& site, bool on) {
  if (!on) return;
  if (setup.process.environment.contains("HOSTNAME")) setup.process.environment["HOSTNAME"] = other_host;
  add_bwrap_options(setup,
                    {"--unshare-uts", "--hostname", other_host, "--ro-bind", file_in(site, "hosts"), "/etc/hosts"});
  if (status_if_exists("/etc/hostname"))
    add_bwrap_options(setup, {"--ro-bind", file_in(site, "hostname"), "/etc/hostname"});
}

void vary_kernel(Setup& setup, const Site& /*site*/, bool on) {
  if (on) setup.process.persona |= UNAME26;
}

// The build still needs its toolchains and caches, so the other home is a symlink to the usual one.
void link_home(const Site& site) {
  const std::optional<std::string> home = environment("HOME");
  const std::string other = file_in(site, "home");
  if (!home || !status_if_exists(*home)) return make_directories(other);
  if (::symlink(real_path(*home).c_str(), other.c_str()) != 0) fail_with_errno("cannot make a symlink to HOME");
}

void vary_home(Setup& setup, const Site& site, bool on) {
  if (on) setup.process.environment["HOME"] = file_in(site, "home");
}

// Taking only one CPU away keeps the build nearly as fast.
void vary_cpus(Setup& setup, const Site& /*site*/, bool on) {
  std::vector<size_t> cpus = usable_cpus();
  if (!on || cpus.size() < 2) return;
  cpus.pop_back();
  setup.process.environment[preload::cpus_variable] = std::to_string(cpus.size());
  setup.process.cpus = std::move(cpus);
}

void make_files_to_list(const Site& site) {
  for (const char* name : {"listed/1", "listed/2"}) make_directories(file_in(site, name));
}

void vary_file_order(Setup& setup, const Site& /*site*/, bool on) {
  setup.process.environment[preload::order_variable] = on ? "reverse" : "forward";
}

// The setting for "off" is in Conditions, since it also holds when this variation is not asked for.
void vary_aslr(Setup& setup, const Site& /*site*/, bool on) {
  if (on) setup.process.persona &= ~static_cast<unsigned long>(ADDR_NO_RANDOMIZE);
}

// A mount goes over the file that /bin/sh points to. Scripts that name bash or BusyBox would not survive that.
void vary_shell(Setup& setup, const Site& /*site*/, bool on) {
  setup.process.environment["SHELL"] = on ? "/bin/bash" : "/bin/sh";
  const std::string shell = real_path("/bin/sh");
  if (on && base_name(shell) == "dash") add_bwrap_options(setup, {"--ro-bind", real_path("/bin/bash"), shell});
}

void require_bash(const Site& /*site*/) {
  if (!status_if_exists("/bin/bash")) throw Failure("/bin/bash is not installed");
}

using enum Variation::Means;
constexpr std::string_view not_preloaded = "the programs here ignore canon's preloaded library";
constexpr std::string_view no_personality = "this container forbids the system call personality";

constexpr auto table = std::to_array<Variation>({
    {"build-path", settings, vary_build_path, "pwd -P", ""},
    {"time", preload, vary_time, "date -u +%Y", not_preloaded},
    {"timezone", settings, vary_timezone, "date +%z", ""},
    {"locale", settings, vary_locale, "printf 'a\\nB\\n' | sort", "sort ignores the locale", compile_locale},
    {"umask", settings, vary_umask, "umask", ""},
    {"user", namespaces, vary_user, "id -u", "", add_user, "the variables USER and LOGNAME"},
    {"host", namespaces, vary_host, "uname -n", "", add_host},
    {"kernel", settings, vary_kernel, "uname -r", no_personality},
    {"home", settings, vary_home, "echo \"$HOME\"", "", link_home},
    {"cpus", preload, vary_cpus, "nproc", "there is only one CPU, or OMP_NUM_THREADS fixes their number"},
    {"file-order", preload, vary_file_order, "ls -f \"$0\"/listed", not_preloaded, make_files_to_list},
    {"aslr", settings, vary_aslr, "for i in 1 2 3; do grep stack /proc/self/maps; done | uniq | wc -l",
     "addresses are random here, or fixed, whatever canon asks for"},
    {"shell", namespaces, vary_shell, "echo \"$BASH_VERSION\"", "/bin/sh is not dash", require_bash,
     "the variable SHELL"},
});
static_assert(table.size() == VariationSet().size());

}  // namespace

std::span<const Variation> variations() { return table; }

std::vector<std::string> names_of(VariationSet variations) {
  std::vector<std::string> names;
  for (size_t i = 0; i < table.size(); ++i) {
    if (variations[i]) names.emplace_back(table.at(i).name);
  }
  return names;
}

VariationSet variation_named(std::string_view name) {
  const auto* row = std::ranges::find(table, name, &Variation::name);
  if (row == table.end())
    throw Failure(fmt::format("'{}' is not a variation; these are: {}", name, join(names_of(~VariationSet()), ", ")));
  return VariationSet().set(static_cast<size_t>(row - table.begin()));
}

VariationSet parse_variations(const std::vector<std::string>& list) {
  VariationSet added;
  VariationSet removed;
  bool has_start = false;
  for (const std::string_view name : list) {
    has_start |= !name.starts_with('-');
    if (name == "all")
      added.set();
    else if (name.starts_with('-'))
      removed |= variation_named(name.substr(1));
    else if (name != "none")
      added |= variation_named(name);
  }
  return (has_start ? added : ~added) & ~removed;
}

bool has_been_on_a_clock(const Site& site, i64 time) {
  constexpr i64 day = 86400;  // A program may round to midnight, or add its zone.
  const i64 elapsed = std::time(nullptr) - site.started;
  return std::ranges::any_of(
      std::array<i64, 3>{site.started, clock_start(site, false).count(), clock_start(site, true).count()},
      [&](i64 start) { return start - day <= time && time <= start + elapsed + day; });
}

std::string usual_build_directory(const Site& site) { return file_in(site, "first/" + project_name(site)); }

}  // namespace canon
