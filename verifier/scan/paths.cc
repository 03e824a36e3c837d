#include "verifier/scan/paths.h"

#include "support/text/regex.h"

namespace canon {

bool is_system_path(std::string_view path) {
  static const Regex system(
      R"(/(usr/(s?bin|lib[^/]*|share|include|local|games)|etc|s?bin|lib(32|64)?|boot|dev|proc|sys|run|nix/store|var/(lib|log|cache|run|spool|www))(/.*)?|[A-Z]:/(Windows|Program Files).*)");
  static const Regex builder_below_var(
      R"(/var/(lib|cache)/(jenkins|buildd|buildkite[^/]*|buildbot|mock|pbuilder|sbuild|gitlab-runner)/.*)");
  return system.matches(path) && !builder_below_var.matches(path);
}

bool is_build_path(std::string_view path) {
  static const Regex area(
      R"(^/(var/tmp|usr/src|root|work[^/]*|src|private/var/folders)(/|$)|/(tmp|home|Users|scratch|__w|ci|jobs?|runner)/)");
  static const Regex word(R"((?i)build|workspace|jenkins|checkout|sandbox)");
  static const Regex source_file(R"(.*/.*/.*\.(c|cc|cpp|cxx|h|hpp|rs|go|java|py|pyx|S|s|f90|ml|erl|hs|pdb))");
  return !is_system_path(path) && (area.occurs_in(path) || word.occurs_in(path) || source_file.matches(path));
}

bool is_shell(std::string_view path) {
  static const Regex shell("(/usr(/local)?)?/bin/(ba|da|z|m?k)?sh");
  return shell.matches(path);
}

bool is_program_path(std::string_view path) {
  static const Regex program(".*/s?bin/[^/]+");
  return program.matches(path);
}

bool is_temporary_name(std::string_view name) {
  static const Regex temporary(
      R"((cc[A-Za-z0-9]{6}|tmp\.[A-Za-z0-9]{6,10}|tmp[a-z0-9_]{8}|ghc\d+_\d+|(ocamlpp|camlasm|camlstartup|camlprim)[0-9a-f]{6}|go-(build|link-)\d+|pip-[a-z-]+-[a-z0-9_]{8}|Rtmp[A-Za-z0-9]{6}|rustc[A-Za-z0-9]{6}|[\w.]+-[0-9a-f]{6})(\.[\w.]+)?)");
  return temporary.matches(name);
}

}  // namespace canon
