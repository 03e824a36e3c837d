// Each input that a fuzzer once failed on. Its name is the target, a dot, and the fault.
#include "support/os/file.h"
#include "tests/fuzz/targets.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

class Findings : public InDirectory {};

TEST_F(Findings, StayMended) {
  const std::string directory = source_path("tests/fuzz/findings/");
  for (const TreeEntry& entry : list_directory(directory)) {
    EXPECT_NO_THROW(run_fuzz_target(entry.name.substr(0, entry.name.find('.')), read_file(directory + entry.name)))
        << entry.name;
  }
}

}  // namespace
}  // namespace canon::test
