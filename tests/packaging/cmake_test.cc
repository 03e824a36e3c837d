// canon_reproducible() in an ordinary project, with real CPack.
#include "tests/kit.h"

namespace canon::test {
namespace {

class CMake : public InDirectory {
 protected:
  static void write_project(const std::string& directory, const std::string& get_canon) {
    put(directory + "/lib/l.c", "#include <assert.h>\nint l(int n) { assert(n); return 0; }\n");
    put(directory + "/lib/CMakeLists.txt", "add_library(l SHARED l.c)\ninstall(TARGETS l)\n");
    put(directory + "/m.c.in", "int l(int); const char *file = __FILE__; int main(int n, char **v) { return l(n); }\n");
    put(directory + "/CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.20)
        project(demo VERSION 1.0 LANGUAGES C)
        add_subdirectory(lib)
        configure_file(m.c.in m.c)
        add_executable(prog m.c)
        target_link_libraries(prog l)
        install(TARGETS prog)
        install(DIRECTORY lib/ DESTINATION share/demo)
        set(CPACK_PACKAGE_CONTACT demo@example.org)
        set(CPACK_PACKAGE_CHECKSUM SHA256)
        set(CPACK_GENERATOR TGZ ZIP DEB RPM)
        include(CPack)
        )" + get_canon + "\ncanon_reproducible(OPTIONS --epoch 1600000000)\n");
  }
};

TEST_F(CMake, TwoBuildsGiveIdenticalPackagesThatRun) {
  for (const char* directory : {"one", "the/other"}) write_project(directory, "find_package(Canon 0.1 REQUIRED)");
  sh("cmake --install '" + build_path("") + R"sh(' --prefix "$PWD/prefix"
      for side in a b; do (
        source=$(pick one the/other) build=$(pick one/build elsewhere); umask "$(pick 022 002)"; export TZ=$(pick UTC XXX-14)
        cmake -G Ninja -S $source -B $build -DCMAKE_BUILD_TYPE=Debug -DCMAKE_PREFIX_PATH=$PWD/prefix
        cmake --build $build --target package; mkdir $side; cp $build/demo-1.0-Linux.* $side
      ) done)sh");
  const Ran ran = attempt("diff -rq a b || { canon verify --bitwise a b; false; }");
  EXPECT_EQ(ran.status, 0) << ran.out;
  EXPECT_EQ(sh("cd a; cat *.sha256 | sha256sum -c | grep -c OK"), "4\n");
  EXPECT_THAT(sh("tar xvvf a/*.tar.gz; LD_LIBRARY_PATH=demo-1.0-Linux/lib demo-1.0-Linux/bin/prog"),
              HasSubstr("2020-09-13"));
}

TEST_F(CMake, CanonsOwnDebHasATrueInstalledSize) {
  sh("cpack --config '" + build_path("CPackConfig.cmake") + "' -G DEB -B .; dpkg-deb -x canon_*.deb root");
  const double stated = std::stod(sh("dpkg-deb -f canon_*.deb Installed-Size"));
  EXPECT_NEAR(stated, std::stod(sh("du -sk --apparent-size root")), stated / 20);
}

// Compiling canon once more would take minutes, so the program that is already built stands in for it.
TEST_F(CMake, AFetchedCanonStaysOutOfTheProjectsPackages) {
  write_project("project", R"(include(CTest)
      include(FetchContent)
      FetchContent_Declare(canon GIT_REPOSITORY file://${CMAKE_SOURCE_DIR}/../canon GIT_TAG main)
      FetchContent_MakeAvailable(canon))");
  sh(R"sh(mkdir canon; cp -r "$source"/{CMakeLists.txt,cli,formats,loader,normalizers,packaging,preload,rebuild,support,verifier,workspace} canon
      (cd canon; git init -qb main; git add .; git -c user.name=demo -c user.email=demo@example.org commit -qm demo)
      cmake -G Ninja -S project -B build; ninja -C build -n canon prog; ninja -C build prog
      cp "$(command -v canon)" build/_deps/canon-build/; cd build; cpack -G TGZ)sh");
  const std::string listing = sh("tar tvf build/*.tar.gz");
  EXPECT_THAT(listing, ContainsRegex("2020-09-13 [^\n]*bin/prog"));
  EXPECT_THAT(listing, Not(HasSubstr("canon")));
  EXPECT_THAT(contents("build/CMakeCache.txt"), HasSubstr("CMAKE_BUILD_TYPE:STRING=\n"));
}

}  // namespace
}  // namespace canon::test
