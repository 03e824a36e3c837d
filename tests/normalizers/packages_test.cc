// debs, rpms, compressed streams and ELF files, judged by the tools that read them.
#include <fmt/core.h>

#include "tests/kit.h"

namespace canon::test {
namespace {

// The status of `canon verify` in forms 1 and 2, such as "11".
std::string verdicts(std::string_view a, std::string_view b) {
  return sh(fmt::format("for form in 1 2; do canon verify --form $form {} {} >/dev/null && printf 0 || printf $?; done",
                        a, b));
}

// How a package that installs is turned into one that does not.
struct Fault {
  const char* name;
  const char* edit;
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.name; }
std::string fault_name(const testing::TestParamInfo<Fault>& info) { return info.param.name; }

class Refused : public InDirectory, public testing::WithParamInterface<Fault> {
 protected:
  // `reader` is a command that installs the file $1.
  static void expect_kept_apart(const std::string& reader) {
    const std::string define = "reads() { mkdir \"in-$1\"; cd \"in-$1\"; " + reader + "; }; reads ";
    sh(define + "good");
    ASSERT_NE(attempt(define + "bad").status, 0) << "the reader accepts it";
    EXPECT_EQ(verdicts("good", "bad"), "11");
    EXPECT_THAT(attempt("cp bad copy; canon normalize copy").err, HasSubstr("left unchanged"));
    EXPECT_EQ(contents("copy"), contents("bad"));
  }
};

// The edit may change `members`, a list of [name, data], `size_format`, and the tar headers of `data`.
constexpr const char* edit_deb = R"(
import bz2, lzma, subprocess
raw = open("good", "rb").read()
control, data = raw[132:10372], bytearray(raw[10432:])
members = [[b"debian-binary", b"2.0\n"], [b"control.tar", control], [b"data.tar", data]]
size_format = b"%d"
def put(name, at, value, checksum=lambda block: b"%06o\0 " % sum(block)):
    start = next(n for n in range(0, len(data), 512) if data[n:].startswith(name + b"\0"))
    data[start + at:start + at + len(value)] = value
    data[start + 148:start + 156] = b" " * 8
    data[start + 148:start + 156] = checksum(data[start:start + 512])
exec(sys.argv[1])
with open("bad", "wb") as file:
    file.write(b"!<arch>\n")
    for name, content in members:
        file.write(name.ljust(16) + raw[24:56] + (size_format % len(content)).ljust(10) + b"`\n")
        file.write(content + b"\n" * (len(content) % 2))
)";

class RefusedByDpkg : public Refused {};

TEST_P(RefusedByDpkg, NeverEqualsAPackageThatInstalls) {
  put("edit", GetParam().edit);
  sh(
      fmt::format("mkdir -p root/opt; echo x | tee root/opt/a >root/opt/é; ln root/opt/a root/opt/b;"
                  "make_deb good -Znone; py '{}' \"$(cat edit)\"",
                  edit_deb));
  expect_kept_apart("install_deb \"../$1\"");
}

INSTANTIATE_TEST_SUITE_P(
    Faults, RefusedByDpkg,
    testing::Values(
        Fault{"control_in_bzip2", R"(members[1] = [b"control.tar.bz2", bz2.compress(control)])"},
        Fault{"control_in_lzma", R"(members[1] = [b"control.tar.lzma", lzma.compress(control, lzma.FORMAT_ALONE)])"},
        Fault{"wide_zstd_window",
              R"(members[2] = [b"data.tar.zst", subprocess.check_output(["zstd", "--long=28"], input=data)])"},
        Fault{"space_in_a_name", R"(members[0][0] += b" /")"}, Fault{"tab_in_a_size", R"(size_format = b"%d\t")"},
        Fault{"bsd_name", R"(members.insert(1, [b"#1/10", b"_gpgorigin"]))"},
        Fault{"blank_uid", R"(put(b"./opt/a", 108, b" " * 8))"},
        Fault{"blank_time", R"(put(b"./opt/a", 136, b" " * 12))"},
        Fault{"signed_checksum",
              R"(put("./opt/é".encode(), 0, b"", lambda block: b"%06o\0 " % sum(struct.unpack("512b", block))))"},
        Fault{"hard_link_spelling", R"(put(b"./opt/b", 157, b"./opt//a"))"}),
    fault_name);

// Writes `good` and `bad` without digests. The edit may change `signature` and `header`, which map a tag to its type,
// count and bytes, and `payload`. It may set `outside` to the number of tags that the header's region leaves out.
constexpr const char* edit_rpm = R"(
import bz2, lzma, subprocess
raw = open("p.rpm", "rb").read()
def read(at):
    count, size = struct.unpack_from(">II", raw, at + 8)
    store, tags = at + 16 + 16 * count, {}
    for tag, kind, offset, n in struct.iter_unpack(">4I", raw[at + 32:store]):
        end = store + offset + n * {3: 2, 4: 4, 5: 8, 7: 1}.get(kind, 0)
        for _ in range(n if kind in (6, 8, 9) else 0): end = raw.index(0, end) + 1
        tags[tag] = [kind, n, raw[store + offset:end]]
    return tags, store + size
def pack(tags, region, outside=0):
    index, store, inside = b"", b"", len(tags) - outside
    for number, (tag, (kind, n, value)) in enumerate(sorted(tags.items()), 1):
        store += bytes(-len(store) % {3: 2, 4: 4, 5: 8}.get(kind, 1))
        index += struct.pack(">4I", tag, kind, len(store), n)
        store += value
        if number == inside:
            first = struct.pack(">4I", region, 7, len(store), 16)
            store += struct.pack(">IIiI", region, 7, -16 * (inside + 1), 16)
    return raw[96:104] + struct.pack(">II", len(tags) + 1, len(store)) + first + index + store
def write(name):
    start = raw[:96] + pack(signature, 62)
    open(name, "wb").write(start + bytes(-len(start) % 8) + pack(header, 63, outside) + payload)
def compress(name, *streams):
    global payload
    header[1125], payload = [6, 1, name + b"\0"], b"".join(streams)
def require(name, version):
    for tag, value in (1048, struct.pack(">I", 0x100000a)), (1049, name + b"\0"), (1050, version + b"\0"):
        header[tag][1:] = header[tag][1] + 1, header[tag][2] + value
end = read(96)[1]
header, end = read(end + -end % 8)
header = {tag: value for tag, value in header.items() if tag not in (5092, 5093, 5097)}
signature, payload, outside = {1008: [7, 16, bytes(16)]}, raw[end:], 0
write("good")
exec(sys.argv[1])
write("bad")
)";

void make_edited_rpm(std::string_view edit) {
  put("edit", edit);
  sh(
      fmt::format("mkdir -p root/opt/demo; printf '#!/bin/sh\\n' >root/opt/demo/file; chmod +x root/opt/demo/file;"
                  "make_rpm p.rpm -D '_binary_payload w.ufdio' -D '_rpmformat 4'; py '{}' \"$(cat edit)\"",
                  edit_rpm));
}

// The empty database lacks /bin/sh, so only the requirements on rpm itself are checked.
constexpr const char* install_without_digests =
    "rpm() { command rpm --dbpath \"$PWD/db\" --nodigest --nosignature \"$@\"; };"
    "if [[ $(rpm -i --test \"../$1\" 2>&1) == *rpmlib* ]]; then exit 1; fi;"
    "rpm --nodeps --badreloc --relocate \"/=$PWD/root\" -i \"../$1\"";

class RefusedByRpm : public Refused {};

TEST_P(RefusedByRpm, NeverEqualsAPackageThatInstalls) {
  make_edited_rpm(GetParam().edit);
  expect_kept_apart(install_without_digests);
}

INSTANTIATE_TEST_SUITE_P(
    Faults, RefusedByRpm,
    testing::Values(
        Fault{"wide_zstd_window",
              R"(compress(b"zstd", subprocess.check_output(["zstd", "--long=28"], input=payload)))"},
        Fault{"large_xz_dictionary",
              R"(compress(b"xz", lzma.compress(payload, filters=[dict(id=33, dict_size=1 << 27, mf=lzma.MF_HC3)])))"},
        Fault{"two_xz_streams", R"(compress(b"xz", lzma.compress(payload[:200]), lzma.compress(payload[200:])))"},
        Fault{"two_bzip2_streams", R"(compress(b"bzip2", bz2.compress(payload[:200]), bz2.compress(payload[200:])))"},
        Fault{"unknown_codec_required", R"py(require(b"rpmlib(PayloadIsBrotli)", b"1-1"))py"},
        Fault{"codec_version_required", R"py(require(b"rpmlib(PayloadIsXz)", b"1-1"))py"},
        Fault{"tag_outside_the_region", "outside = 1"},
        Fault{"huge_reserve", "signature[1008] = [7, 65 << 20, bytes(65 << 20)]"},
        Fault{"entry_spelling", R"(payload = payload.replace(b"./opt/demo/file", b"opt///demo/file"))"}),
    fault_name);

class Packages : public InDirectory {};

TEST_F(Packages, AnRpmMayHaveMoreDependencyIndexesThanFiles) {
  make_edited_rpm("header[1143][1:] = header[1143][1] + 2, header[1143][2] + bytes(8)");
  sh("canon normalize -o result bad");
  EXPECT_NE(contents("result"), contents("bad"));
  sh(std::string("set -- result; mkdir in; cd in;") + install_without_digests);
  EXPECT_EQ(verdicts("bad", "result"), "10");
}

// Older versions of rpm take an unknown name for no compression, so the installed one cannot judge this.
TEST_F(Packages, AnRpmWithAnUnknownCompressorStaysDifferent) {
  make_edited_rpm(R"(compress(b"none", payload))");
  EXPECT_EQ(verdicts("good", "bad"), "11");
}

TEST_F(Packages, TheReleaseGoesFromTheNameOfTheSourcePackage) {
  make_edited_rpm("header[5120] = [6, 1, b\"demo-1-1\\0\"]");
  sh("canon normalize --enable rpm.release bad");
  EXPECT_THAT(contents("bad"), testing::AllOf(HasSubstr(std::string("demo-1-0\0", 9)), Not(HasSubstr("demo-1-1"))));
}

TEST_F(Packages, ACleanZstdDebKeepsItsHash) {
  for (const char* lines_and_level : {"9 19", "20000 19", "40000 19", "20000 3", "400000 3"}) {
    sh(
        fmt::format("set -- {}; mkdir -p root/opt; seq $1 >root/opt/file; make_deb p.deb -Zzstd -z$2;"
                    "canon normalize --check --epoch $time --level $2 p.deb",
                    lines_and_level));
  }
}

TEST_F(Packages, ACleanUdebKeepsItsHash) {
  sh("mkdir -p root/opt; functions >root/opt/file; make_deb p.udeb -Zxz -z6 -Sextreme; make_deb plain.udeb -Zxz");
  ASSERT_NE(contents("p.udeb"), contents("plain.udeb"));
  sh("canon normalize --epoch $time -o result plain.udeb; cmp result p.udeb; canon normalize --check --epoch $time "
     "p.udeb");
}

TEST_F(Packages, Md5sumsWithCrlfStaysTrue) {
  sh(R"(mkdir -p root/opt; make_gzip >root/opt/data.gz; make_deb p.deb; sed -i 's/$/\r/' root/DEBIAN/md5sums
        dpkg-deb -b root p.deb; canon normalize p.deb; dpkg-deb -R p.deb result)");
  ASSERT_NE(contents("result/opt/data.gz"), contents("root/opt/data.gz"));
  EXPECT_EQ(sh("cd result; tr -d '\\r' <DEBIAN/md5sums | md5sum -c"), "opt/data.gz: OK\n");
}

TEST_F(Packages, AHugeChangelogStillGivesTheDate) {
  sh(R"(mkdir -p root/usr/share/doc/demo
        { echo ' -- A <a@example.org>  Tue, 14 Nov 2023 22:13:20 +0000'; head -c 257M /dev/zero; } |
          gzip -n1 >root/usr/share/doc/demo/changelog.gz
        make_deb p.deb -Znone; canon normalize p.deb)");
  EXPECT_THAT(sh("ar tv p.deb"), HasSubstr("Nov 14 22:13 2023"));
}

TEST_F(Packages, WhatIsWrongBelowBuildIdStaysADifference) {
  const std::string build = R"(
    rm -rf root; ids=root/usr/lib/debug/.build-id; mkdir -p $ids/{11,22} root/opt
    for n in 1 2; do
      echo "int f$n;" | gcc -shared -x c - -Wl,--build-id=0x$n$n${n}0000000000000 -o root/opt/$n.so
      ln -s /opt/$n.so $ids/$n$n/${n}0000000000000; cp root/opt/$n.so $ids/$n$n/${n}0000000000000.debug
    done
    FIELDS='Build-Ids: 1110000000000000 2220000000000000\n';)";
  sh(build + "make_deb good.deb");
  for (const char* edit : {
           "mv $ids/11/1{0,9}000000000000",
           "mv $ids/11/1{0,9}000000000000.debug",
           "ln -sf /opt/2.so $ids/11/*0; ln -sf /opt/1.so $ids/22/*0",
           "echo 'int f1;' | gcc -shared -x c - -Wl,--build-id=0x9990000000000000 -o $ids/11/*.debug",
           "FIELDS=${FIELDS/222/999}",
           "chmod 700 $ids/11",
           "mkdir $ids/33",
       }) {
    sh(build + edit + "; make_deb bad.deb");
    EXPECT_EQ(verdicts("good.deb", "bad.deb"), "11") << edit;
  }
}

TEST_F(Packages, TheCompareFormKeepsTheKindOfXzCheck) {
  for (const char* lines : {"0", "30000"}) {
    sh(
        fmt::format("for check in none crc32 crc64 sha256; do seq {} | xz --check=$check >$check.xz; done;"
                    "cat crc32.xz crc64.xz >mixed.xz; cat crc32.xz crc32.xz >twice.xz",
                    lines));
    EXPECT_EQ(verdicts("mixed.xz", "twice.xz"), "11");
    for (const char* form : {"1", "2"}) {
      EXPECT_EQ(sh(fmt::format(R"(for check in none crc32 crc64 sha256; do
                     canon normalize -q --profile compare --form {0} -o once.xz $check.xz
                     canon normalize -q --profile compare --form {0} -o again.xz once.xz
                     cmp once.xz again.xz; xz -dc once.xz | cmp - <(seq {1}); md5sum <once.xz
                   done | sort -u | wc -l)",
                               form, lines)),
                "4\n");
    }
  }
}

TEST_F(Packages, TheCompareFormOfMinidebuginfoIsStillValid) {
  EXPECT_THAT(sh(R"(functions | gcc -shared -fPIC -x c - -o libf.so; objcopy --only-keep-debug libf.so mini; xz -k mini
                    objcopy --add-gnu-debuglink=mini --add-section .gnu_debugdata=mini.xz libf.so in.so
                    canon normalize -q --profile compare -o out.so in.so
                    cmp <(nm in.so) <(nm out.so); run_shared out.so >/dev/null
                    objcopy --dump-section .gnu_debugdata=out.xz out.so copy.so; xz -d out.xz; readelf -n out)"),
              HasSubstr("Build ID: 00000000"));
}

TEST_F(Packages, AProgramWithoutDwarfKeepsItsBuildId) {
  sh("printer '\"x\"' | gcc -g -x c - -Wl,--build-id -o p; objcopy --strip-debug --keep-file-symbols p");
  const std::string before = sh("readelf -n p");
  EXPECT_EQ(sh("canon normalize -q p; readelf -n p"), before);
}

// No SPARC linker is at hand, so a library of another processor is given SPARC's number and tag.
TEST_F(Packages, ASparcRegisterTagKeepsItsSymbol) {
  sh(R"sh(functions | s390x-linux-gnu-gcc -shared -fPIC -nostartfiles -x c - -Wl,-z,nodelete,--hash-style=sysv -o libf.so
          poke libf.so 18 '\0\x2b'
          poke libf.so "$(LC_ALL=C offset_of libf.so '\x6f\xff\xff\xfb')" '\x70\0\0\x01')sh");
  const auto symbol_and_index = [] {
    return std::pair(sh(R"(index=$(readelf -d libf.so | awk '/SPARC_REGISTER/ { print $3 }')
                           readelf -W --dyn-syms libf.so | awk -v row=$((index)): '$1 == row { print $8 }')"),
                     sh("readelf -d libf.so | grep SPARC_REGISTER"));
  };
  const auto before = symbol_and_index();
  sh("canon normalize libf.so");
  EXPECT_EQ(symbol_and_index().first, before.first);
  EXPECT_NE(symbol_and_index().second, before.second);
}

}  // namespace
}  // namespace canon::test
