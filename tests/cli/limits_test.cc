// Input past each limit that docs/guide/normalize.md states.
#include <fmt/core.h>

#include "support/text/text.h"
#include "tests/kit.h"

namespace canon::test {
namespace {

class Limits : public InDirectory {};

TEST_F(Limits, AreRefusedByTheirFlagsName) {
  sh("touch f; for _ in {1..40}; do tar cf g f; mv g f; done; truncate -s 20M zeros; zip -q p.zip zeros; gzip zeros;"
     "touch 1 2 3; ar rc three.a 1 2 3; tar cf three.tar 1 2 3; zip -q three.zip 1 2 3; seq 3 | cpio -o -H newc "
     ">three.cpio;"
     "tar cf nested.tar three.a 1; canon normalize --max-members 5 -o out nested.tar");
  for (const auto& [arguments, flag] : {std::pair{"f", "--max-depth"},
                                        {"--max-size 1M p.zip", "--max-size"},
                                        {"--max-size 1M zeros.gz", "--max-size"},
                                        {"--max-members 2 three.a", "--max-members"},
                                        {"--max-members 2 three.tar", "--max-members"},
                                        {"--max-members 2 three.zip", "--max-members"},
                                        {"--max-members 2 three.cpio", "--max-members"},
                                        {"--max-members 4 nested.tar", "--max-members"}}) {
    const Ran ran = attempt(std::string("canon normalize ") + arguments);
    EXPECT_EQ(ran.status, 2);
    EXPECT_THAT(ran.err, HasSubstr(flag));
  }
}

TEST_F(Limits, NameTheFlagWhenASizeCannotBeRead) {
  for (const std::string size : {"1.5M", "-1", "3parsecs", "M", "99999999999E"}) {
    const Ran ran = attempt("touch f; canon normalize f --max-size=" + size);
    EXPECT_EQ(ran.status, 2);
    EXPECT_THAT(ran.err, HasSubstr("--max-size takes a whole number with a unit, such as 500M or 8G, not '" + size));
  }
}

// `content` is a Python expression in `n`. The file has noise, which canon removes only with the smaller number.
void expect_limit(const std::string& name, const std::string& content, u64 within, u64 past, const std::string& words) {
  for (const u64 count : {within, past}) {
    sh(fmt::format(R"(py '
import importlib.util, marshal
def chunk(kind, data=b""): return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
n = {}
sys.stdout.buffer.write({})' >{})",
                   count, content, name));
    const Ran ran = attempt("canon normalize --profile compare -v -o result " + name);
    EXPECT_EQ(ran.status, 0) << ran.err;
    EXPECT_EQ(contents("result") == contents(name), count == past) << name << " " << count;
    EXPECT_EQ(contains(ran.err, words), count == past) << name << ": " << ran.err;
  }
}

TEST_F(Limits, AFileOfTinyPiecesIsLeftAlone) {
  const std::string words = "more than 100,000 pieces";
  expect_limit("i.png", R"(b"\x89PNG\r\n\x1a\n" + chunk(b"tIME", bytes(7)) + n * chunk(b"IDAT") + chunk(b"IEND"))",
               99'000, 101'000, words);
  expect_limit("m.wasm", R"(b"\0asm\1\0\0\0" + b"\0\x0b\x08build_id\1x" + n * b"\0\2\1a")", 99'000, 101'000, words);
  expect_limit("t.gz", R"(n * (b"\x1f\x8b\x08\0\1\0\0\0\0\3\3\0" + bytes(8)))", 100, 101'000, words);
  // Form 1 had no such limit, and its digests have to stay.
  EXPECT_NE(sh("canon digest --form 1 i.png"), sh("sha256sum i.png"));
}

TEST_F(Limits, ManyLargerPiecesAreNoObstacle) {
  sh(R"(py 'sys.stdout.buffer.write(b"\0asm\1\0\0\0\0\x0b\x08build_id\1x" + 101000 * (b"\0\x7f\1a" + bytes(125)))' >m.wasm)");
  EXPECT_NE(sh("canon digest m.wasm"), sh("sha256sum m.wasm"));
}

TEST_F(Limits, BytecodeOfAMillionObjectsIsLeftAlone) {
  expect_limit("m.pyc", R"(importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(
                           compile("x = 1", "m.py", "exec").replace(co_consts=(None,) * n)))",
               1000, 1'000'000, "more than a million objects");
}

TEST_F(Limits, BytecodeIsNestedNoDeeperThanPythonAllows) {
  const auto normalize_nested = [](unsigned depth) {
    return attempt(fmt::format(R"(py 'import importlib.util, marshal
code = marshal.dumps(compile("x = 12345", "m.py", "exec"), 2).replace(marshal.dumps(12345, 2), {} * b")\1" + b"N")
sys.stdout.buffer.write(importlib.util.MAGIC_NUMBER + bytes(12) + code)' >m.pyc; canon normalize -v m.pyc)",
                               depth));
  };
  EXPECT_THAT(normalize_nested(1990).out, HasSubstr("pyc.sharing"));
  sh("python3 m.pyc");
  EXPECT_THAT(normalize_nested(1'000'000).err, HasSubstr("m.pyc: the bytecode is nested too deeply"));
}

TEST_F(Limits, AnImageWithAMillionJsonValuesIsLeftAlone) {
  const Ran ran = attempt(R"(mkdir image; echo '{"imageLayoutVersion": "1.0.0"}' >image/oci-layout
      py 'print("{\"schemaVersion\": 2, \"manifests\": [], \"x\": [" + 1000000 * "0," + "0]}")' >image/index.json
      canon normalize -v image)");
  EXPECT_THAT(ran.err, HasSubstr("more than a million values"));
}

TEST_F(Limits, AnOsgiHeaderOfAMegabyteKeepsItsOrder) {
  for (const int lines : {2, 120'000}) {
    sh(fmt::format(R"(py 'print("Export-Package: z,\n" + {} * " b,a,d,c,\n" + " e")' >MANIFEST.MF
                      canon normalize --enable 'jar.*' MANIFEST.MF)",
                   lines));
    EXPECT_EQ(contents("MANIFEST.MF").starts_with("Export-Package: z"), lines > 2);
  }
}

}  // namespace
}  // namespace canon::test
