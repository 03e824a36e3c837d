// Each input that a fuzzer once failed on. Its name is the target, a dot, and the fault.
#include "support/file.h"
#include "tests/fuzz/targets.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

class Findings : public InFolder {};

TEST_F(Findings, StayMended) {
  const std::string folder = source_path("tests/fuzz/findings/");
  for (const TreeEntry& entry : list_folder(folder)) {
    EXPECT_NO_THROW(run_fuzz_target(entry.name.substr(0, entry.name.find('.')), read_file(folder + entry.name)))
        << entry.name;
  }
}

}  // namespace
}  // namespace canon::test
