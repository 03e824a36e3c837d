// How two ELF files were built: for which CPU, by which compiler, and with which flags.
#include "support/text/regex.h"
#include "verifier/detect/detect.h"
#include "verifier/detect/elf/rules.h"
#include "verifier/detect/elf/sets.h"

namespace canon {
namespace {

using Names = std::vector<std::string_view>;

Finding setting(std::string_view rule, Cause cause, std::string summary, Reach reach = Reach::file) {
  Finding finding(rule, cause, std::move(summary));
  finding.reach = reach;
  return finding;
}

// The extension's name has to stand apart, as in foo_avx2, fooAvx2 or u10avx2: "message" names no SSE.
Names vector_names(const Names& names, bool arm) {
  static const Regex x86(
      R"((?:^|[^A-Za-z])(?:avx|ss?se\d|sse(?:_|$)|fma[34]|f16c|amx(?:_|$)|vnni)|(?:^|[^A-Z])(?:AVX|SS?SE\d|Avx|Ss?se\d|FMA[34]))");
  static const Regex arm_names(
      R"((?:^|[^A-Za-z])(?:neon|sve2?|asimd|advsimd|dotprod|i8mm)(?:[^a-z]|$)|(?:^|[^A-Z])(?:NEON|SVE2?|Neon|Sve2?|ASIMD)(?:[^a-z]|$))");
  static const Regex wide_sleef(R"(^Sleef_[a-z0-9_]+?(?:d[48]|f8|f16)(?:_u\d+)?$)");  // 256 bits and more
  Names matching;
  for (const bool by_name : {true, false}) {
    for (const std::string_view name : names) {
      const bool named = (arm ? arm_names : x86).occurs_in(name);
      if (by_name ? named : !named && !arm && wide_sleef.occurs_in(name)) matching.push_back(name);
    }
  }
  return matching;
}

Findings vector_symbols(const ElfPair& pair) {
  const size_t total = pair.a.own_symbols.size() + pair.b.own_symbols.size();
  for (const bool arm : {false, true}) {
    const Names in_a = vector_names(pair.a.own_symbols, arm);
    const Names in_b = vector_names(pair.b.own_symbols, arm);
    const size_t count = in_a.size() + in_b.size();
    // A share of the symbols is enough, since the rest may be their helpers and template instances.
    if (count == 0 || 3 * count < total) continue;
    Finding finding = about_symbols(pair, setting("elf.vector-symbols", Cause::cpu_features, ""), in_a, in_b);
    finding.summary +=
        fmt::format("; {} of them {} an {} vector extension", count == total ? "all" : std::to_string(count),
                    count == 1 && total > 1 ? "names" : "name", arm ? "Arm" : "x86");
    return {finding};
  }
  return {};
}

enum class Flag : u8 { target, path, harmless, other };

Flag classify(std::string_view word) {
  static const Regex target(
      R"(-m(arch|cpu|fpu|tune)=.*|-m(no-)?(avx|ss?se|fma|bmi|f16c|amx|aes|pclmul|popcnt|sha|lzcnt|gfni|vaes).*)");
  static const Regex harmless(
      R"(-g.*|-W.*|-f(no-)?(debug|diagnostics|record|var-tracking|message|eliminate-unused-debug|dwarf2|ident|max-errors).*)");
  if (target.matches(word)) return Flag::target;
  if (contains(word, "/") || word.starts_with("-frandom-seed")) return Flag::path;
  return harmless.matches(word) ? Flag::harmless : Flag::other;
}

Words words_in(const Words& producers, Flag wanted) {
  Words words;
  for (const std::string& producer : producers) {
    for (const std::string_view word : split(producer, ' ')) {
      if (word.starts_with('-') && classify(word) == wanted) words.emplace(word);
    }
  }
  return words;
}

// The x86-64 levels in a GNU property note.
Words required_levels(const elf::Reader& file) {
  constexpr u32 isa_needed = 0xC0008002;
  constexpr u32 isa_used = 0xC0010002;
  Words levels;
  for (const elf::Note& note : file.notes()) {
    if (note.type != NT_GNU_PROPERTY_TYPE_0 || note.owner != "GNU" || file.header().e_machine != EM_X86_64) continue;
    for (Cursor properties(note.value, "a GNU property", file.order()); properties.rest().size() >= 8;) {
      const u32 type = properties.next<u32>();
      const std::string_view value = properties.take(round_up(properties.next<u32>(), file.word_size()));
      for (u32 level = 2; level <= 4 && (type == isa_needed || type == isa_used); ++level) {
        if ((load<u32>(value, 0, file.order()) >> (level - 1) & 1U) != 0)
          levels.insert(fmt::format("x86-64-v{}", level));
      }
    }
  }
  return levels;
}

Words comments(const elf::Reader& file) {
  Words lines;
  const elf::Section* section = file.find(".comment");
  for (const std::string_view line : split(section != nullptr ? file.bytes(*section) : "", '\0')) {
    if (!line.empty()) lines.emplace(line);
  }
  return lines;
}

Words compilers(const Words& producers) {
  Words names;
  for (const std::string& producer : producers) names.insert(producer.substr(0, producer.find(" -")));
  return names;
}

Findings other_targets(const Words& a, const Words& b) {
  const auto with_values = [](Words flags) {
    std::erase_if(flags, [](const std::string& flag) { return !contains(flag, "="); });
    return flags;
  };
  const Words x = words_in(a, Flag::target);
  const Words y = words_in(b, Flag::target);
  if (with_values(x) != with_values(y))
    return if_differing(setting("elf.target", Cause::cpu_features, "the code was compiled for another CPU"),
                        with_values(x), with_values(y), " ");
  return if_differing(setting("elf.target", Cause::cpu_features, "the code was compiled with other instruction sets"),
                      x, y, " ");
}

Findings other_comments(const ElfPair& pair) {
  const Words a = comments(pair.a.file);
  const Words b = comments(pair.b.file);
  if (a.empty() || b.empty() || a == b) return {};
  const auto own = [](const Words& all, const Words& others) {
    return without(all, others).empty() ? join(all, "; ") : join(without(all, others), "; ");
  };
  Finding finding = setting("elf.compiler", Cause::toolchain, "another compiler or linker made it, as .comment says",
                            Reach::package_code);
  finding.excerpts(own(a, b), own(b, a));
  return {finding};
}

}  // namespace

bool name_their_compilers(const ElfPair& pair) {
  const auto names_it = [](const ElfSide& side) {
    return !comments(side.file).empty() || !side.debug.producers.empty() || side.file.find(".go.buildinfo") != nullptr;
  };
  return names_it(pair.a) && names_it(pair.b);
}

Findings find_cpu_features(const ElfPair& pair) {
  Findings findings = vector_symbols(pair);
  const Words& a = pair.a.debug.producers;
  const Words& b = pair.b.debug.producers;
  // Compilers differ in which of their defaults they record.
  if (!a.empty() && compilers(a) == compilers(b)) append(findings, other_targets(a, b));
  if (!findings.empty()) return findings;
  return if_differing(
      setting("elf.isa-level", Cause::cpu_features, "the GNU property note names another instruction set"),
      required_levels(pair.a.file), required_levels(pair.b.file));
}

Findings find_toolchain(const ElfPair& pair) {
  if (Findings findings = other_comments(pair); !findings.empty()) return findings;
  const Words& a = pair.a.debug.producers;
  const Words& b = pair.b.debug.producers;
  if (a.empty() || b.empty()) return {};
  if (compilers(a) != compilers(b)) {
    return if_differing(setting("elf.compiler", Cause::toolchain, "another compiler made it, as the debug info says",
                                Reach::package_code),
                        compilers(a), compilers(b));
  }
  Findings findings = if_differing(
      setting("elf.flags", Cause::toolchain, "the code was compiled with other flags, as the debug info says"),
      words_in(a, Flag::other), words_in(b, Flag::other), " ");
  append(findings, if_differing({"elf.debug-flags", Cause::toolchain,
                                 "the code was compiled with other flags for warnings or debug info"},
                                words_in(a, Flag::harmless), words_in(b, Flag::harmless), " "));
  return findings;
}

}  // namespace canon
