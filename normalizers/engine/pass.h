#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "normalizers/engine/form.h"
#include "support/bytes/bytes.h"

namespace canon {

enum class Effect : u8 {
  preserves,          // on in both profiles
  discards,           // on in compare
  changes_behaviour,  // off until enabled
};

struct PassInfo {
  std::string_view name;
  std::string_view summary;
  Effect effect = Effect::preserves;
  Forms forms = {};

  // The same pass, for one of its implementations.
  constexpr PassInfo in(Forms range) const { return {name, summary, effect, range}; }
};

constexpr std::string_view when_it_runs(const PassInfo& pass) {
  return std::array{"always", "compare", "opt-in"}.at(static_cast<size_t>(pass.effect));
}

// Why a pass or a format leaves a file as it is.
struct Refusal {
  std::string reason;
  std::string hint;  // such as "--enable ar.force-order sorts anyway"; may be empty
};

// Passes that several formats take part in.
inline constexpr PassInfo signature_pass{"signature", "drop embedded signatures", Effect::discards};
inline constexpr PassInfo build_id_pass{
    "elf.build-id", "zero build-ids and debuglinks, and the paths and fields that repeat them", Effect::discards};
inline constexpr PassInfo checksums_pass{
    "file.checksums", "update lists of digests when the files that they list are normalized", Effect::discards};

inline constexpr PassInfo own_checksums_pass{
    "package.checksums", "update the digests and sizes that an image or a package records about its own files",
    Effect::preserves, since_form_2};
inline constexpr PassInfo shared_id_pass{
    "elf.shared-build-id", "give a stripped file and its debug file one new build-id, when both are at hand",
    Effect::preserves, since_form_2};

inline constexpr PassInfo force_id_pass{"elf.force-build-id",
                                        "recompute the build-id or UUID of a file whose debug file is not at hand",
                                        Effect::changes_behaviour, since_form_2};
inline constexpr PassInfo map_path_pass{
    "map-path", "rename the build directory where only a debugger or a traceback reads it; --map-path enables it",
    Effect::changes_behaviour, since_form_2};

inline constexpr std::string_view signature_remark = "a signature was ignored, and not checked";
inline constexpr std::string_view build_id_remark =
    "build-ids differ: the debug info probably differs too, usually by the build path, and was not compared";

}  // namespace canon
