#include "support/text/text.h"

#include <fmt/core.h>

#include "normalizers/engine/pass.h"
#include "verifier/reports/phrases.h"
#include "verifier/reports/reports.h"

namespace canon {
namespace {

// With these, one cause takes fewer than 40 lines, whatever the size of the input.
constexpr size_t most_entries = 3;
constexpr size_t most_evidence = 6;
constexpr size_t most_evidence_alone = 14;
constexpr size_t most_noise_lines = 16;

constexpr std::string_view bold = "1";
constexpr std::string_view faint = "2";
constexpr std::string_view red = "31";
constexpr std::string_view green = "32";
constexpr std::string_view yellow = "1;33";
constexpr std::string_view cyan = "36";

class TextWriter {
 public:
  TextWriter(const Report& report, const TextStyle& style) : report_(report), style_(style) {}

  std::string write() {
    const Verdict verdict = report_.verdict();
    line(paint(verdict_name(verdict), report_.passes(verdict) ? "1;32" : "1;31") + ": " + headline(report_));
    for (const std::span<const Difference> run : by_cause(report_)) write_cause(run);
    if (!report_.noise.empty()) write_noise();
    for (const std::string_view remark : remarks(report_)) line(fmt::format("note: {}", remark));
    if (!report_.excluded.empty()) line("excluded: " + printable(places(report_.excluded)));
    if (report_.many_files) line("\n" + tally(report_));
    return std::move(text_);
  }

 private:
  std::string paint(std::string_view text, std::string_view colour) const {
    return style_.colour && !colour.empty() ? fmt::format("\x1B[{}m{}\x1B[0m", colour, printable(text))
                                            : printable(text);
  }
  void line(const std::string& text) { text_ += text + "\n"; }
  size_t shown(size_t count, size_t most) const { return style_.verbose ? count : std::min(count, most); }

  void write_paths(const std::vector<Location>& paths, size_t most) {
    if (paths.size() == 1 || shown(paths.size(), most) < paths.size()) return;
    for (const Location& path : std::span(paths).subspan(1)) line("    " + paint("also " + spoken_path(path), faint));
  }

  void write_entry(const Difference& difference, bool alone, bool with_fix) {
    line("");
    line(paint(cause_name(difference.cause), yellow) + "  " + paint(places(difference.paths), bold));
    write_paths(difference.paths, alone ? 6 : 0);
    line("  " + printable(difference.summary));
    const size_t count = shown(difference.evidence.size(), alone ? most_evidence_alone : most_evidence);
    for (const Evidence& evidence : std::span(difference.evidence).first(count)) {
      const std::array<std::string_view, 6> colours{"", red, green, red, green, faint};
      line("    " + paint(replace_all(evidence.line(), "\t", "    "), colours.at(static_cast<size_t>(evidence.kind))));
    }
    if (count < difference.evidence.size())
      line("    " +
           paint(fmt::format("… {} (-v shows them)", counted(difference.evidence.size() - count, "more line")), faint));
    if (with_fix && !difference.fix.empty()) line("  " + paint("fix:", cyan) + " " + printable(difference.fix));
  }

  void write_cause(std::span<const Difference> run) {
    const bool all_brief = std::ranges::all_of(run.first(std::min(run.size(), most_entries)),
                                               [](const Difference& d) { return d.evidence.size() <= 3; });
    const size_t count = shown(run.size(), all_brief ? most_entries : most_entries - 1);
    for (size_t i = 0; i < count; ++i)
      write_entry(run[i], report_.differences.size() == 1, i + 1 == count || run[i].fix != run[i + 1].fix);
    if (count == run.size()) return;
    std::vector<Location> paths;
    for (const Difference& difference : run.subspan(count))
      paths.insert(paths.end(), difference.paths.begin(), difference.paths.end());
    line("");
    line(paint(cause_name(run[0].cause), yellow) + "  " +
         paint(fmt::format("left out: {} (-v shows them)", places(paths)), faint));
  }

  void write_noise() {
    line("");
    if (!report_.differences.empty() && !style_.verbose) {
      std::vector<std::string_view> passes;
      passes.reserve(report_.noise.size());
      for (const Noise& noise : report_.noise) passes.push_back(noise.pass);
      return line("noise, ignored: " + join(passes, ", "));
    }
    if (!report_.bitwise) return write_noise_table("noise, ignored:", report_.noise);
    std::array<std::vector<Noise>, 2> kinds;
    for (const Noise& noise : report_.noise) kinds.at(noise.is_left_by_normalize ? 1 : 0).push_back(noise);
    write_noise_table("noise, which these passes remove:", kinds[0]);
    write_noise_table("noise, which `canon normalize` leaves by default:", kinds[1]);
    if (std::ranges::count(kinds[1], checksums_pass.name, &Noise::pass) > 0)
      line("note: `canon normalize` also leaves the files that those lists name, unless it gets --update-checksums");
  }

  void write_noise_table(const char* heading, const std::vector<Noise>& table) {
    if (table.empty()) return;
    line(heading);
    size_t pass_width = 0;
    size_t what_width = 0;
    for (const Noise& noise : table) {
      pass_width = std::max(pass_width, noise.pass.size());
      what_width = std::max(what_width, printable(noise.what).size());
    }
    const size_t count = shown(table.size(), most_noise_lines);
    for (const Noise& noise : std::span(table).first(count)) {
      line(fmt::format("  {}  {:{}}  {}", paint(fmt::format("{:{}}", noise.pass, pass_width), cyan),
                       printable(noise.what), what_width, printable(places(noise.paths))));
      write_paths(noise.paths, 0);
    }
    if (count < table.size()) line(fmt::format("  … and {} more (-v shows them)", table.size() - count));
  }

  const Report& report_;
  const TextStyle& style_;
  std::string text_;
};

}  // namespace

std::string text_report(const Report& report, const TextStyle& style) { return TextWriter(report, style).write(); }

}  // namespace canon
