// libFuzzer's entry. CANON_FUZZ names the target.
#include "support/os/file.h"
#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const std::string target = canon::environment("CANON_FUZZ").value_or("tar");
  return canon::test::run_fuzz_target(target, canon::Blob(std::string(data, size))) ? 0 : -1;
}
