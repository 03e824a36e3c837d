#include "support/text/path_map.h"

#include "tests/kit.h"

namespace canon::test {
namespace {

PathMap map_of(std::initializer_list<std::string_view> arguments) {
  PathMap map;
  for (const std::string_view argument : arguments) map.add(argument);
  return map;
}

TEST(PathMaps, ReplaceTheLongestWholeDirectory) {
  const PathMap map = map_of({"/b/x/", "/b/x/root=/", "/b/x=y=/new", R"(C:\w=D:\v)"});
  EXPECT_EQ(map.apply("/b/x"), ".");
  EXPECT_EQ(map.apply("/b/x/a.c"), "./a.c");
  EXPECT_EQ(map.apply("/b/xy/a.c"), "/b/xy/a.c");
  EXPECT_EQ(map.apply("/b/x/root/usr/m.py"), "/usr/m.py");
  EXPECT_EQ(map.apply("/b/x/root"), "/");
  EXPECT_EQ(map.apply("/b/x=y/a.c"), "/new/a.c");
  EXPECT_EQ(map.apply(R"(C:\w\a.pdb)"), R"(D:\v\a.pdb)");
  EXPECT_EQ(map.apply_in_type_name("f<(lambda at /b/x/a.cc:3:4), (lambda at /usr/b.h:1:1)>"),
            "f<(lambda at ./a.cc:3:4), (lambda at /usr/b.h:1:1)>");
}

TEST(PathMaps, RefuseWhatASecondRunWouldChangeAgain) {
  EXPECT_THROW(map_of({"/b=/b/x"}), Failure);
  EXPECT_THROW(map_of({"/a=/b", "/b=/c"}), Failure);
  EXPECT_THROW(map_of({"/a=/b", "/a=/c"}), Failure);
  EXPECT_THROW(map_of({"relative"}), Failure);
  EXPECT_THROW(map_of({"/"}), Failure);
  EXPECT_NO_THROW(map_of({"/a=/b", "/b=/b"}));
}

}  // namespace
}  // namespace canon::test
