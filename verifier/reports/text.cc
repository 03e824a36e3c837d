#include "support/text/text.h"

#include <fmt/core.h>

#include <set>

#include "normalizers/engine/pass.h"
#include "verifier/reports/phrases.h"
#include "verifier/reports/reports.h"

namespace canon {
namespace {

// How much of each cause is shown. The report has the first of these that fits on one screen.
struct Detail {
  size_t entries;
  size_t evidence;
  size_t effects;
  size_t paths;
  bool has_blank_lines = true;
};

constexpr auto details = std::to_array<Detail>({{3, 14, 4, 6},
                                                {3, 6, 3, 0},
                                                {2, 6, 2, 0},
                                                {2, 4, 2, 0},
                                                {1, 4, 2, 0},
                                                {1, 2, 1, 0},
                                                {1, 0, 1, 0},
                                                {1, 0, 1, 0, false}});
constexpr Detail everything{SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX};
constexpr std::ptrdiff_t screen_lines = 39;
constexpr size_t most_noise_lines = 16;

constexpr std::string_view bold = "1";
constexpr std::string_view faint = "2";
constexpr std::string_view red = "31";
constexpr std::string_view green = "32";
constexpr std::string_view yellow = "1;33";
constexpr std::string_view cyan = "36";

class TextWriter {
 public:
  TextWriter(const Report& report, const std::vector<Entry>& entries, const TextStyle& style, const Detail& detail)
      : report_(report), entries_(entries), style_(style), detail_(detail) {}

  std::string write() {
    line(paint(report_.name_of(report_.verdict()), report_.passes() ? "1;32" : "1;31") + ": " + headline(report_));
    for (const std::span<const Entry> run : by_cause(entries_)) write_cause(run);
    const std::vector<std::string> about_baseline = baseline_lines(report_, detail_.entries);
    if (!about_baseline.empty()) line("");
    for (const std::string& text : about_baseline) line(printable(text));
    if (!report_.noise.empty()) write_noise();
    for (const std::string_view remark : remarks(report_)) line(fmt::format("note: {}", remark));
    if (!report_.excluded.empty()) line("excluded: " + printable(places(report_.excluded)));
    const std::vector<std::string> about_method = method_lines(report_, detail_.entries);
    if (!about_method.empty()) line("");
    for (const std::string& text : about_method) line(printable(text));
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

  void write_evidence(const std::vector<Evidence>& evidence, size_t most, std::string_view indent) {
    size_t count = std::min(evidence.size(), most);
    if (count > 0 && count < evidence.size() && evidence[count].kind == Evidence::Kind::b) ++count;
    for (const Evidence& one : std::span(evidence).first(count)) {
      const std::array<std::string_view, 6> colours{"", red, green, red, green, faint};
      line(std::string(indent) +
           paint(replace_all(one.line(), "\t", "    "), colours.at(static_cast<size_t>(one.kind))));
    }
    if (count < evidence.size() && most > 4)
      line(std::string(indent) +
           paint(fmt::format("… {} (-v shows them)", counted(evidence.size() - count, "more line")), faint));
  }

  void write_effects(const Entry& entry) {
    const size_t count = std::min(entry.effects.size(), detail_.effects);
    for (size_t i = 0; i < count; ++i) {
      const FindingGroup& effect = entry.effects[i];
      const size_t left_out = i + 1 == count ? entry.effects.size() - count : 0;
      line("  " + paint(effect_line(effect, entry) + (left_out > 0 ? fmt::format("; -v shows {} more", left_out) : ""),
                        faint));
      if (!style_.verbose) continue;
      write_evidence(effect.evidence(), SIZE_MAX, "      ");
      if (effect.paths != entry.paths) write_paths(effect.paths, SIZE_MAX);
    }
  }

  void write_entry(const Entry& entry, bool with_fix) {
    const Finding& first = entry.first();
    if (detail_.has_blank_lines) line("");
    line(paint(cause_name(first.cause), yellow) + "  " + paint(places(entry.paths), bold));
    write_paths(entry.paths, detail_.paths);
    const bool is_guess =
        first.certainty == Certainty::likely && first.cause != Cause::content && first.cause != Cause::stale_digest;
    line((is_guess ? "  likely: " : "  ") + printable(summary_of(first)));
    // What nothing explains is the part that a reader has to see.
    const bool is_content = first.cause == Cause::content;
    write_evidence(entry.evidence(),
                   is_content ? std::max<size_t>(detail_.evidence, 3) : std::min(detail_.evidence, shown(SIZE_MAX, 6)),
                   "    ");
    write_effects(entry);
    if (first.trigger) line("  " + paint("trigger:", cyan) + " " + trigger_text(first));
    if (with_fix && !first.fix.empty()) line("  " + paint("fix:", cyan) + " " + printable(first.fix));
  }

  void write_cause(std::span<const Entry> run) {
    const size_t count = std::min(run.size(), detail_.entries);
    for (size_t i = 0; i < count; ++i)
      write_entry(run[i], i + 1 == count || run[i].first().fix != run[i + 1].first().fix);
    if (count == run.size()) return;
    std::vector<Location> paths;
    std::set<Location> seen;
    for (const Entry& entry : run.subspan(count))
      std::ranges::copy_if(entry.paths, std::back_inserter(paths),
                           [&](const Location& path) { return seen.insert(path).second; });
    line("  " + paint(fmt::format("-v shows more with this cause: {}", places(paths)), faint));
  }

  void write_noise() {
    line("");
    if (!report_.findings.empty() && !style_.verbose) {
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
  const std::vector<Entry>& entries_;
  const TextStyle& style_;
  const Detail& detail_;
  std::string text_;
};

}  // namespace

std::string text_report(const Report& report, const TextStyle& style) {
  const std::vector<Entry> entries = entries_of(report);
  if (style.verbose) return TextWriter(report, entries, style, everything).write();
  std::string text;
  for (const Detail& detail : details) {
    text = TextWriter(report, entries, style, detail).write();
    if (std::ranges::count(text, '\n') <= screen_lines) break;
  }
  return text;
}

}  // namespace canon
