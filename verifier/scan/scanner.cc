#include "verifier/scan/scanner.h"

#include <array>
#include <map>

#include "support/text/regex.h"
#include "support/text/text.h"
#include "verifier/scan/dates.h"

namespace canon {
namespace {

struct Scanner {
  ValueKind kind;
  std::string pattern;  // Its one group is the value.
  std::optional<Medium> only_in = {};
};

// Where two spans would overlap, the earlier scanner wins.
std::vector<Scanner> all_scanners() {
  using enum ValueKind;
  const std::string is = R"(\\?["']?\s*[:=( ]\s*\\?["']?)";  // what stands between a label and its value
  const std::string version = R"((\d+(?:\.\d\w*)+(?:[-+~]\w+(?:\.\w+)*)*))";
  const std::string name = R"([\w.+~@%\x80-\xff-]*[\w+~@%\x80-\xff-])";
  const std::string steps = "(?:/+(?:" + name + R"(|\.\.?))*/+)" + name;
  const std::string a_year = R"((?:19|20)\d\d)";
  const std::string made = "(?:built|compiled|generated|configured|packaged)";
  // Ghostscript writes whichever spelling is shorter, so two builds may differ in that too.
  const std::string pdf_string = R"((?:<[0-9A-Fa-f]+>|\((?:\\.|[^\\()])+\)))";
  // Since Go 1.24, a program's own module gets its version from the checkout.
  const std::string go_module = R"(mod\t[^\t\n]+\tv\d[\w.-]*?)";
  return {
      {pdf_id, R"(/ID\s*\[\s*()" + pdf_string + R"(\s*)" + pdf_string + R"()\s*\])"},
      {recorded_flag,
       R"((?:-f(?:file|debug|macro|profile)-prefix-map|--debug-prefix-map|--remap-path-prefix)[= ]\\?["']?(/[^=\s"']*))"},
      {uname,
       R"(\b((?:Linux|Darwin|FreeBSD|NetBSD|OpenBSD|SunOS) [\w.-]+ \d+\.\d+[\w.+~-]* (?:#\d|Darwin|FreeBSD|NetBSD|GENERIC)[^\n"'<]*))"},
      {commit, R"(vcs\.(?:revision|time)=([\w:-]+))"},
      {commit,
       R"((?i)(?:commit|revision|(?:^|[^a-z])(?:git|vcs|scm|rev))(?:[_. -]?(?:id|hash|sha1?|version|rev|abbrev|full|short))*)" +
           is + R"(([0-9a-f]{7,64}(?:[-+.]dirty)?)\b)"},
      {commit, R"(\w((?:-\d+-|[+.])g[0-9a-f]{7,40}(?:[-+.]dirty)?)\b)"},
      {commit, go_module + R"([-.](\d{14}-[0-9a-f]{12})\b)"},
      {dirty_flag, go_module + R"(((?:\+dirty)?\t))"},
      {dirty_flag, R"((?i)(?:dirty|vcs\.modified|tree[_ ]?state))" + is + R"((true|false|clean|dirty|yes|no|[01])\b)"},
      {search_path, R"(\b(?:LD_LIBRARY_|PKG_CONFIG_|PYTHON)?PATH)" + is + R"((/[\w.+~@/-]*(?::[\w.+~@/-]+)+))"},
      {home, R"(\bHOME)" + is + R"((/[\w.+~@/-]*))"},
      // Rust's strings have no NUL between them, so only the extension shows where a path ends.
      {path, R"((/[\w.+~@%/-]*?\.rs))", Medium::binary},
      {path, "(" + steps + ")", Medium::binary},
      {path,
       R"((?:^|[\s"'`=:,;(\[{>!|@*\x00-\x1f\x7f-\xff]|\\[fn][A-Z]?|-[ILB]|file://)((?:/)" + name + ")(?:" + steps +
           ")?)",
       Medium::text},
      {path, R"(([A-Z]:(?:(?:\\+|/))" + name + ")+)"},
      {uuid, R"((?i)(?:^|[^0-9a-f])([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}))"},
      {date, R"((?:^|[^\d.]|\D\.)()" + date_pattern() + R"()(?:$|\D))"},
      {tool_version,
       R"((?i)(?:generated|created|built|compiled|produced|made|added|written|converted)(?: automatically)? (?:by|with|using):? +(?:GNU |the )?[a-z][\w:+./-]*?(?: [a-z]\w+)?[ /(,-]+(?:version |v)?)" +
           version},
      {tool_version,
       R"((?i)(?:generator|created-by|build-jdk|ant-version|archiver-version|^tool|producer|generated-by|rubygems_version)["']?(?: content=|[:=( ]+)["']?(?:[^\n"']{0,40}?[ (/-])??v?(\d+(?:\.\d\w*)+(?:[-+~]\w+(?:\.\w+)*)*(?: \([^)\n]*\))?))"},
      {tool_version, R"((?:Build-Jdk-Spec|Created-By): (\d+(?: \([^)\n]*\))?))"},
      {tool_version, R"(\b(?:GCC:|gcc|g\+\+|cc) (\([^)\n]*\) \d[\d.]*(?: \d{8})?))"},
      {tool_version, R"(\b(?:clang|rustc|gcc|GCC|LLD|[Cc]ompiler)(?: version)?[ :-]+v?)" + version},
      {tool_version, R"(\bgo(1\.\d+(?:\.\d+)?)\b)"},
      {kernel,
       R"(\b(Linux[ -]\d\.\d+\.\d+[\w.+~-]*|\d\.\d+\.\d+[-+][\w.+~-]*(?:amd64|arm64|generic|azure|aws|gcp|default|x86_64|aarch64)\b))"},
      {host, "(?i)\\b" + made + R"((?: [^\n]{0,60}?)? by ([\w.-]+@[\w.-]*\w))"},
      {host, "(?i)\\b" + made + R"((?: [^\n]{0,60}?)? on (?:host|machine) ([\w.-]*\w))"},
      {host, R"((?i)\b(?:build|compile)[ _-]?(?:host(?:name)?|machine))" + is + R"(([\w.@-]*\w))"},
      {host, R"(\bHOSTNAME=["']?([\w.-]*\w))"},
      {user, R"((?i)(?:built|compiled|configured|packaged)[ _-]by(?: user)?)" + is + R"(([a-z_][\w.-]*\w))"},
      {user, R"((?i)\b(?:build|compile)[ _-]?user(?:name)?)" + is + R"(([\w.@-]*\w))"},
      {user, R"(\b(?:USER|LOGNAME)=["']?([\w.-]*\w))"},
      {jobs, R"((?:(?:^|[\s"'=])-j ?|--jobs[= ]|\bparallel=|-flto=|(?i:\b(?:nproc|n(?:um)?_?cpus)))" + is +
                 R"()(\d{1,4})\b)"},
      {zone_name, R"(\bTZ)" + is + R"(([\w/+:-]+))"},
      {locale_name, R"(\b(?:LANG|LANGUAGE|LC_[A-Z]+))" + is + R"(((?:C|POSIX|[a-z][a-z]_[A-Z][A-Z])[\w.:@-]*))"},
      {charset, R"((?i)\b(?:charset|encoding)=["']?(utf-8|iso-8859-\d+|(?:us-)?ascii|ansi_x3\.4-1968))"},
      {date, R"((?:^|[^\w]|_)()" + compact_date_pattern() + R"()(?:$|\W|_))"},
      {year, R"((?i)(?:copyright|\(c\)|\xA9|&copy;|&#169;|\\\(co)[^\n]{0,60}?\b()" + a_year +
                 R"((?:\s*(?:[-,]|\\-|&ndash;|\xE2\x80\x93)\s*)" + a_year + R"()*)\b)"},
      {year, "(?i)(?:year" + is + "|\\b" + made + " in )(" + a_year + R"()\b)"},
      {unix_time, R"((?:^|[^\w.])((?:1\d|20|21)\d{8}(?:\d{3}|\d{9}|\.\d+)?)(?:$|[^\w.]|[LU]|\.(?:$|\D)))"},
      {time_of_day, R"((?:^|[^\w:])([0-2]\d:[0-5]\d:[0-5]\d)(?:$|[^\w:]))"},
      {temporary_name, R"((?:^|\W)(cc[A-Za-z0-9]{6})\.(?:o|s|ltrans|res|debug)\b)"},
      {temporary_name, R"(\b(tmp\.[A-Za-z0-9]{10}|ghc\d+_\d+|ocamlpp[0-9a-f]{6}|go-build\d{4,})\b)"},
      {address, R"(\b(0x(?:0000)?(?:[5-7][0-9a-f]{11}|(?:aaa|fff)[0-9a-f]{9}))\b)"},
      {address,
       R"((?:(?:object|instance|function [\w.<>]+) at |\b(?:HASH|ARRAY|CODE|SCALAR|GLOB)\(|<(?:environment|bytecode): )(0x[0-9a-fA-F]{6,16})\b)"},
      {address, R"(\b[a-z]\w*(?:\.\w+)*\.[A-Z][\w$]*;?@([0-9a-f]{5,8})(?:$|[^\w.]))"},
      {hex_id, R"((?:^|[^0-9A-Za-z])([0-9a-f]{8,128}|[0-9A-F]{16,128})(?:$|[^0-9A-Za-z]))"},
  };
}

class Scanners {
 public:
  Scanners() : scanners_(all_scanners()), all_(patterns()) {
    for (const Scanner& scanner : scanners_) compiled_.emplace_back(scanner.pattern);
  }

  std::vector<Span> scan(std::string_view text, Medium medium) const {
    std::map<size_t, Span> by_end;
    for (const size_t i : all_.occurring_in(text)) {
      const Scanner& scanner = scanners_[i];
      if (scanner.only_in.value_or(medium) != medium || (medium == Medium::path && scanner.kind == ValueKind::path))
        continue;
      for (size_t at = 0; const auto match = compiled_[i].search(text, at);) {
        const auto start = static_cast<size_t>((*match)[1].data() - text.data());
        at = start + (*match)[1].size();
        const auto next = by_end.upper_bound(start);
        if (next == by_end.end() || next->second.start >= at) by_end.emplace(at, Span{scanner.kind, start, at});
      }
    }
    std::vector<Span> spans;
    spans.reserve(by_end.size());
    for (const auto& [end, span] : by_end) spans.push_back(span);
    return spans;
  }

 private:
  std::vector<std::string> patterns() const {
    std::vector<std::string> all;
    all.reserve(scanners_.size());
    for (const Scanner& scanner : scanners_) all.push_back(scanner.pattern);
    return all;
  }

  std::vector<Scanner> scanners_;
  RegexSet all_;
  std::vector<Regex> compiled_;
};

}  // namespace

std::vector<Span> scan(std::string_view text, Medium medium) {
  static const Scanners scanners;
  return scanners.scan(text, medium);
}

std::string_view placeholder(ValueKind kind) {
  switch (kind) {
    using enum ValueKind;
    case recorded_flag:
    case search_path:
    case home:
    case path: return "<path>";
    case uname:
    case kernel: return "<kernel>";
    case commit: return "<commit>";
    case dirty_flag: return "<dirty>";
    case uuid: return "<uuid>";
    case date: return "<date>";
    case tool_version: return "<version>";
    case host: return "<host>";
    case user: return "<user>";
    case jobs: return "<jobs>";
    case zone_name: return "<zone>";
    case locale_name: return "<locale>";
    case charset: return "<charset>";
    case year: return "<year>";
    case unix_time:
    case time_of_day: return "<time>";
    case temporary_name: return "<name>";
    case address: return "<address>";
    case pdf_id: return "<id>";
    case hex_id: return "<hex>";
  }
  return "";
}

std::string masked(std::string_view text, const std::vector<Span>& spans) {
  std::string result;
  size_t copied = 0;
  for (const Span& span : spans) {
    if (span.end > text.size()) break;
    result.append(text.substr(copied, span.start - copied)).append(placeholder(span.kind));
    copied = span.end;
  }
  return result.append(text.substr(copied));
}

}  // namespace canon
