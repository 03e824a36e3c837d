cmake_minimum_required(VERSION 3.22)
project(canon VERSION 0.2.0 DESCRIPTION "Makes builds reproducible after the fact" LANGUAGES CXX)

option(CANON_WERROR "Treat warnings as errors" OFF)
option(CANON_FUZZ "Build the libFuzzer targets, with clang" OFF)
set(CANON_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2) # The build type belongs to the project that has fetched canon.
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(BZip2 REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tsl-robin-map REQUIRED)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(DTL_INCLUDE_DIR dtl/dtl.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
foreach(library capstone expat libarchive libbrotlidec libbrotlienc libcrypto libdeflate libdw libelf liblzma libmagic libqpdf
        libutf8proc libzstd re2 rpm sqlite3 zlib)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()

add_compile_definitions(_FILE_OFFSET_BITS=64 _TIME_BITS=64 _GLIBCXX_ASSERTIONS)
add_link_options(LINKER:--as-needed)
if(CANON_SANITIZE)
  add_compile_options(-fsanitize=${CANON_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CANON_SANITIZE})
endif()

set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wnon-virtual-dtor -Wimplicit-fallthrough
    $<$<BOOL:${CANON_WERROR}>:-Werror>
    # GCC 12 and 14 warn about correct std::string code (GCC bug 105329 and others).
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-array-bounds>
    # Clang warns about std::stable_sort in libstdc++ 12.
    $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# One library for each layer. Its sources are all the .cc files in its directory.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/cli/main\\.cc$")
  add_library(canon_${name} STATIC ${sources})
  target_include_directories(canon_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(canon_${name} PUBLIC ${ARGN})
  target_compile_options(canon_${name} PRIVATE ${warnings})
  target_precompile_headers(canon_${name} PRIVATE <algorithm> <functional> <map> <memory> <string> <vector> <optional> <set> <span> <fmt/format.h> <fmt/ranges.h>
                            <array> <deque> <mutex> <ranges> <unordered_map> <unordered_set>)
endfunction()

add_layer(support fmt::fmt nlohmann_json::nlohmann_json Threads::Threads PkgConfig::libcrypto PkgConfig::libdeflate
          PkgConfig::libutf8proc PkgConfig::re2 tsl::robin_map)
target_include_directories(canon_support SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
add_layer(formats canon_support BZip2::BZip2 PkgConfig::libarchive PkgConfig::libdw PkgConfig::libelf PkgConfig::liblzma
          PkgConfig::libzstd PkgConfig::rpm PkgConfig::zlib PkgConfig::expat PkgConfig::sqlite3 PkgConfig::libqpdf
          PkgConfig::libbrotlidec PkgConfig::libbrotlienc)
target_compile_definitions(canon_formats PRIVATE POINTERHOLDER_TRANSITION=4) # qpdf 11 warns without it.
add_layer(normalizers canon_formats PkgConfig::libmagic)
add_layer(workspace canon_normalizers)
add_layer(loader canon_formats)
add_layer(verifier canon_workspace canon_loader PkgConfig::capstone)
target_include_directories(canon_verifier SYSTEM PRIVATE ${DTL_INCLUDE_DIR})
# dtl 1.20 has a const function that assigns. canon never calls it, but newer compilers check it all the same.
set_source_files_properties(verifier/detect/diff.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
                            "$<IF:$<CXX_COMPILER_ID:Clang>,-fdelayed-template-parsing;-w,-Wno-template-body>")
# canon needs no other file at run time, so these are compiled in as strings.
foreach(path verifier/reports/style.css verifier/tools/tools.toml)
  file(READ ${path} text)
  get_filename_component(name ${path} NAME)
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
target_include_directories(canon_verifier PRIVATE ${PROJECT_BINARY_DIR}/generated)
add_layer(rebuild canon_verifier)
add_subdirectory(preload)
add_dependencies(canon_rebuild canon_preload)
set(preload_library ${PROJECT_BINARY_DIR}/preload/libcanon_preload.so)
set_source_files_properties(rebuild/preloading.cc PROPERTIES OBJECT_DEPENDS ${preload_library}
                            COMPILE_DEFINITIONS CANON_PRELOAD_LIBRARY="${preload_library}")
add_layer(cli canon_rebuild CLI11::CLI11)
set_source_files_properties(cli/framework/command.cc PROPERTIES COMPILE_DEFINITIONS CANON_VERSION="${PROJECT_VERSION}")

# Most sources of these layers include the engine, which takes longer to parse than they do.
foreach(layer normalizers workspace verifier rebuild cli)
  target_precompile_headers(canon_${layer} PRIVATE normalizers/engine/engine.h)
endforeach()

add_executable(canon cli/main.cc)
target_link_libraries(canon PRIVATE canon_cli)
add_executable(Canon::canon ALIAS canon)
include(packaging/cmake/CanonReproducible.cmake)

# Under FetchContent, canon is only a tool of the build. It stays out of that project's tests and packages.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
canon_reproducible()
add_subdirectory(packaging)

if(CANON_FUZZ)
  add_executable(canon_fuzz tests/fuzz/fuzz.cc tests/fuzz/lists.cc tests/fuzz/targets.cc tests/laws.cc)
  target_link_libraries(canon_fuzz PRIVATE canon_cli -fsanitize=fuzzer)
endif()

option(BUILD_TESTING "Build the tests" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
