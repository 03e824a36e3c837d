// Java classes, jar manifests and Python's bytecode.
#include "formats/binary/pyc.h"
#include "support/text/path.h"
#include "support/text/text.h"
#include "verifier/detect/binary.h"
#include "verifier/detect/detect.h"
#include "verifier/detect/text.h"

namespace canon {
namespace {

Finding other_version(std::string_view rule, std::string summary, std::string a, std::string b) {
  Finding finding(rule, Cause::toolchain, std::move(summary));
  finding.sides(std::move(a), std::move(b));
  finding.reach = Reach::file;
  return finding;
}

}  // namespace

Findings explain_java_class(const FilePair& files) {
  constexpr u16 first_version = 45;  // A fat Mach-O file has the same magic, and a small number here.
  const auto version = [](const Blob& file) {
    const std::string head = file.head(8);
    return head.size() == 8 && head.starts_with("\xCA\xFE\xBA\xBE") ? load<u16>(head, 6, big) : u16{0};
  };
  const u16 a = version(files.a);
  const u16 b = version(files.b);
  if (a < first_version || b < first_version) return {};
  Findings findings = explain_binary(files.a, files.b.patched(6, files.a.read(6, 2)), Offsets::none);
  if (a == b) return findings;
  const auto name = [](u16 number) {
    return fmt::format("class file version {} (Java {})", number, number - first_version + 1);
  };
  findings.insert(
      findings.begin(),
      other_version("java.class-version", "the class was compiled for another version of Java", name(a), name(b)));
  findings[0].fix = "build with the same JDK, or give javac the same --release";
  return findings;
}

// A manifest's lines are folded at 72 bytes, wherever that falls.
Findings explain_manifest(const FilePair& files) {
  if (base_name(files.name) != "MANIFEST.MF" || std::max(files.a.size(), files.b.size()) > 8 * mib) return {};
  const auto unfolded = [](const Blob& file) {
    return Blob(replace_all(replace_all(file.str(), "\r\n ", ""), "\n ", ""));
  };
  return explain_text(unfolded(files.a), unfolded(files.b));
}

Findings explain_pyc(const FilePair& files) {
  constexpr u64 header_size = 16;
  const std::string a = files.a.head(header_size);
  const std::string b = files.b.head(header_size);
  const bool is_named = has_extension(files.name, ".pyc");
  if (std::min(a.size(), b.size()) < header_size || !pyc::has_magic(a, is_named) || !pyc::has_magic(b, is_named))
    return {};
  Findings findings;
  if (a.substr(0, 4) != b.substr(0, 4)) {
    const auto name = [](std::string_view head) { return fmt::format("magic number {}", load<u16>(head, 0)); };
    findings.push_back(other_version("pyc.version", "another version of Python compiled this file", name(a), name(b)));
  }
  append(findings, explain_binary(files.a, files.b.patched(0, a), Offsets::none));
  if (a.substr(4) != b.substr(4)) {
    findings.push_back(consequence("pyc.header", "the header has another time, size or hash of the source"));
    findings.back().follows = Follows::neighbors;
  }
  return findings;
}

}  // namespace canon
