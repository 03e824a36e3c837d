// What Debian's tools leave in a package, and record about its build.
#include <map>

#include "formats/package/deb822.h"
#include "support/text/path.h"
#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/detect/detect.h"
#include "verifier/detect/text.h"

namespace canon {
namespace {

constexpr std::string_view build_depends = "Installed-Build-Depends";
constexpr u64 largest = 16 * mib;

using Versions = std::map<std::string, std::string>;

Versions installed_in(std::string_view buildinfo) {
  static const Regex item(R"(([a-z0-9][\w+.:-]*) \(= ([^)\s]+)\))");
  Versions versions;
  std::string_view list = deb822::find(buildinfo, build_depends).value_or("");
  while (const auto match = item.consume(list)) versions.emplace((*match)[1], (*match)[2]);
  return versions;
}

// The packages that match and that the other side lacks in this version.
std::vector<std::string> own_packages(const Versions& all, const Versions& others,
                                      const std::function<bool(const std::string&)>& matches) {
  std::vector<std::string> names;
  for (const auto& [name, version] : all) {
    const auto other = others.find(name);
    if (matches(name) && (other == others.end() || other->second != version))
      names.push_back(fmt::format("{} {}", name, version));
  }
  return names;
}

struct Compiler {
  std::string_view tool;
  Regex packages;
};

const std::vector<Compiler>& compilers() {
  static const std::vector<Compiler> all{
      {"GCC", Regex(R"(gcc-[\d.]+)")}, {"Clang", Regex(R"(clang-\d+)")},
      {"Rust", Regex("rustc")},        {"Go", Regex(R"(golang-[\d.]+-go)")},
      {"GHC", Regex("ghc")},           {"OCaml", Regex("ocaml")},
      {"binutils", Regex("binutils")}, {"JDK", Regex(R"(openjdk-\d+-jdk-headless)")}};
  return all;
}

}  // namespace

Findings compare_build_depends(std::string_view a, std::string_view b) {
  const Versions in_a = installed_in(a);
  const Versions in_b = installed_in(b);
  Findings findings;
  for (const Compiler& compiler : compilers()) {
    const auto matches = [&](const std::string& name) { return compiler.packages.matches(name); };
    const std::vector<std::string> x = own_packages(in_a, in_b, matches);
    const std::vector<std::string> y = own_packages(in_b, in_a, matches);
    if (x.empty() || y.empty()) continue;
    Finding& finding = findings.emplace_back("buildinfo.toolchain", Cause::toolchain,
                                             fmt::format("the builds used {} against {}", x[0], y[0]));
    finding.subject = finding.tool = compiler.tool;
    finding.reach = Reach::all_code;
    finding.sides(some_of(x, x.size()), some_of(y, y.size()));
  }
  return findings;
}

Findings explain_buildinfo(const FilePair& files) {
  if (!has_extension(files.name, ".buildinfo") || std::max(files.a.size(), files.b.size()) > largest) return {};
  std::string a = files.a.str();
  std::string b = files.b.str();
  Findings findings = compare_build_depends(a, b);
  const auto is_library = [](const std::string& name) {
    return std::ranges::none_of(compilers(), [&](const Compiler& compiler) { return compiler.packages.matches(name); });
  };
  const std::vector<std::string> x = own_packages(installed_in(a), installed_in(b), is_library);
  const std::vector<std::string> y = own_packages(installed_in(b), installed_in(a), is_library);
  if (!x.empty() || !y.empty()) {
    Finding& finding = findings.emplace_back("buildinfo.dependencies", Cause::dependencies,
                                             "other packages were installed for the build");
    finding.sides(some_of(x, x.size()), some_of(y, y.size()));
  }
  if (findings.empty()) return {};
  deb822::replace(a, build_depends, "");
  deb822::replace(b, build_depends, "");
  append(findings, explain_text(Blob(a), Blob(b)));
  return findings;
}

// Since version 13.10, dh_installchangelogs leaves out old entries, and ends the file with a comment that says so.
Findings explain_changelog(const FilePair& files) {
  static const Regex remark(
      R"(# Older entries have been removed from this changelog\.\n# To read the complete changelog use [^\n]*\n$)");
  if (!base_name(files.name).starts_with("changelog") || std::max(files.a.size(), files.b.size()) > largest) return {};
  std::string a = files.a.str();
  std::string b = files.b.str();
  if (remark.replace_all(a, "") + remark.replace_all(b, "") == 0 || a.size() == b.size()) return {};
  const bool is_a_shorter = a.size() < b.size();
  const std::string& shorter = is_a_shorter ? a : b;
  if (shorter.size() == (is_a_shorter ? files.a : files.b).size() || !(is_a_shorter ? b : a).starts_with(shorter))
    return {};
  Finding finding("debian.changelog-trimmed", Cause::toolchain,
                  fmt::format("the old entries of the changelog are left out in {}", is_a_shorter ? "A" : "B"));
  finding.tool = "debhelper";
  finding.fix = "build with the same version of debhelper, or give dh_installchangelogs the option --no-trim";
  return {finding};
}

}  // namespace canon
