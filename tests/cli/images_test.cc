// What one layer of an image means for another. umoci unpacks the results.
#include "tests/kit.h"

namespace canon::test {
namespace {

class Images : public InDirectory {};

TEST_F(Images, KeptLayersKeepTheirDigests) {
  const std::string layer = "skopeo inspect --format '{{index .Layers '$n'}}' oci:image:v1";
  sh("make_layers; make_image base top");
  const std::array before{sh("n=0; " + layer), sh("n=1; " + layer)};
  sh("canon normalize --keep-layers 1 image; unpack_image oci:image:v1");
  EXPECT_EQ(sh("n=0; " + layer), before[0]);
  EXPECT_NE(sh("n=1; " + layer), before[1]);
}

TEST_F(Images, StayWithoutOneOfTheirBlobs) {
  sh("make_layers; make_image base top; rm $(grep -l rootfs image/blobs/*/*); cp -a image before");
  EXPECT_THAT(attempt("canon normalize image").err,
              ContainsRegex("refers to blobs/sha256/[0-9a-f]+, which is missing"));
  EXPECT_EQ(attempt("diff -r before image").status, 0);
}

TEST_F(Images, StayWholeWhenTheyAreHardLinksOfOneAnother) {
  sh("make_layers; make_image base top; mkdir src; mv image src/a; cp -al src/a src/b");
  EXPECT_THAT(attempt("canon batch src out; canon normalize src/a").err,
              HasSubstr("has a hard link outside this image"));
  for (const std::string image : {"out/a", "out/b", "src/a"})
    EXPECT_EQ(attempt("unpack_image oci:" + image + ":v1").status, 0);
  EXPECT_EQ(sh("canon normalize -q src/a -o copy; cmp -s {src/a,copy}/index.json || echo changed"), "changed\n");
}

TEST_F(Images, KeepAnOrderThatMattersThroughALowerSymlink) {
  const std::string show = "unpack_image oci:image:v1; cat bundle/rootfs/usr/lib/x";
  sh(R"(mkdir -p base/usr/lib top/{usr/,}lib; ln -s usr/lib base/lib; echo one >top/lib/x; echo two >top/usr/lib/x
        make_image base; tar cf top.tar -C top usr/lib/x lib/x; umoci raw add-layer --image image:v1 top.tar)");
  ASSERT_EQ(sh(show), "one\n");
  EXPECT_EQ(sh("canon normalize -q image; " + show), "one\n");
}

TEST_F(Images, KeepAFileWhoseSignatureLiesInAnotherLayer) {
  sh("mkdir base top; make_gzip >base/x.gz; touch top/x.gz.sig; make_image base top; canon normalize -q image; "
     "unpack_image oci:image:v1");
  EXPECT_EQ(contents("bundle/rootfs/x.gz"), contents("base/x.gz"));
}

TEST_F(Images, ConvergeWithAListOfALowerLayersFile) {
  EXPECT_EQ(sh(R"(for side in a b; do time=$(pick 1 2); rm -rf base top; mkdir base top; echo text >base/x
                    (cd base; sha256sum x >../top/SHA256SUMS); stamp base top; make_image base top; mv image $side; done
                  canon normalize -q a b; diff -r a b)"),
            "");
}

struct Replacement {
  std::string title;
  std::string script;  // It makes top.tar, which brings the file `new` to /usr/lib/m.py.
  std::string flags = {};
};

class StaleCache : public InDirectory, public testing::WithParamInterface<Replacement> {};

// The cache is that of the lower source, which has the epoch as its time, and the size of the upper source.
TEST_P(StaleCache, StaysStale) {
  const std::string import = "unpack_image oci:image:v1; cd bundle/rootfs/usr/lib; python3 -Bc 'import m'";
  sh(R"(mkdir -p base/usr/lib top/{usr/,}lib; ln -s usr/lib base/lib; echo 'print("old")' >base/usr/lib/m.py
        stamp base; python3 -m compileall -q base/usr; echo 'print("new")' >new; make_image base
        )" +
     GetParam().script + "; umoci raw add-layer --image image:v1 top.tar");
  ASSERT_EQ(sh(import), "new\n");
  EXPECT_EQ(sh("canon normalize -q --epoch $time " + GetParam().flags + " image; " + import), "new\n");
}

INSTANTIATE_TEST_SUITE_P(
    Cases, StaleCache,
    testing::Values(
        Replacement{"Plain", "cp new top/usr/lib/m.py; tar cf top.tar -C top usr"},
        Replacement{"Excluded", "cp new top/usr/lib/m.py; tar cf top.tar -C top usr", "--exclude '*.pyc'"},
        Replacement{"ThroughASymlink", "cp new top/lib/m.py; tar cf top.tar -C top lib/m.py"},
        Replacement{"ByASymlink", "cp new top/usr; ln -s ../new top/usr/lib/m.py; tar cf top.tar -C top usr"},
        Replacement{"ByAHardLink", "cp new top; ln top/new top/usr/lib/m.py; tar cf top.tar -C top new usr"}),
    [](const auto& info) { return info.param.title; });

}  // namespace
}  // namespace canon::test
