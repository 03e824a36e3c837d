# The library that `canon rebuild` preloads into a build's programs. It gets none of the options of canon's own code:
# it replaces each function under its plain name, and must not bring a sanitizer or the C++ library with it.
set_directory_properties(PROPERTIES COMPILE_DEFINITIONS "" COMPILE_OPTIONS "")
set_directory_properties(PROPERTIES LINK_OPTIONS "")
add_library(canon_preload MODULE clock.cc cpus.cc directories.cc programs.cc)
target_include_directories(canon_preload PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(canon_preload PRIVATE ${warnings} -fno-exceptions -fno-threadsafe-statics -fvisibility=hidden
                       -U_FILE_OFFSET_BITS -U_TIME_BITS -U_GLIBCXX_ASSERTIONS)
target_link_libraries(canon_preload PRIVATE ${CMAKE_DL_LIBS})
# One hook calls another. Reaching fakeroot's function of that name instead would recurse without end.
target_link_options(canon_preload PRIVATE LINKER:-Bsymbolic-functions LINKER:--as-needed LINKER:--strip-all)
set_target_properties(canon_preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_BINARY_DIR}>)
