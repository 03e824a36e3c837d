find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(test_kit STATIC kit.cc fixtures.cc laws.cc fuzz/targets.cc)
target_link_libraries(test_kit PUBLIC canon_cli GTest::gmock GTest::gtest_main rapidcheck)
set(CANON_FIXTURE_CACHE ${PROJECT_BINARY_DIR}/fixtures CACHE PATH "Where the fixtures' artifacts are kept")
target_compile_definitions(test_kit PUBLIC SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}" BUILD_DIRECTORY="${PROJECT_BINARY_DIR}"
                                           FIXTURE_CACHE="${CANON_FIXTURE_CACHE}")
# Optimizing tests takes longer than running them.
target_compile_options(test_kit PUBLIC -O0)
target_precompile_headers(test_kit PRIVATE <gmock/gmock.h>)

foreach(layer normalizers verifier packaging cli formats forms support)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cc)
  add_executable(${layer}_test ${sources})
  target_link_libraries(${layer}_test PRIVATE test_kit)
  target_precompile_headers(${layer}_test REUSE_FROM test_kit)
  set_target_properties(${layer}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(${layer}_test canon)
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  # As in main.cc. Without it, glibc also reloads its zone under a lock that ThreadSanitizer cannot see.
  set_tests_properties(${layer} PROPERTIES ENVIRONMENT TZ=UTC0)
endforeach()
