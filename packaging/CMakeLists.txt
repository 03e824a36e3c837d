# What is installed, and the .deb and .rpm of it all.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(cmake_directory ${CMAKE_INSTALL_DATADIR}/cmake/Canon)
install(TARGETS canon EXPORT CanonTargets)
install(EXPORT CanonTargets NAMESPACE Canon:: DESTINATION ${cmake_directory})
write_basic_package_version_file(CanonConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(DIRECTORY cmake/ DESTINATION ${cmake_directory})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/CanonConfigVersion.cmake DESTINATION ${cmake_directory})

# The arguments after `what` are the paths to install it as.
function(install_generated what)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/generated.${what})
  add_custom_command(OUTPUT ${file} COMMAND canon generate ${what} > ${file}.new
                     COMMAND ${CMAKE_COMMAND} -E rename ${file}.new ${file} DEPENDS canon)
  add_custom_target(canon_${what} ALL DEPENDS ${file})
  foreach(path ${ARGN})
    cmake_path(GET path PARENT_PATH directory)
    cmake_path(GET path FILENAME name)
    install(FILES ${file} DESTINATION ${directory} RENAME ${name})
  endforeach()
endfunction()

function(install_link name target destination)
  file(CREATE_LINK ${target} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${destination})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  install_generated(man ${CMAKE_INSTALL_MANDIR}/man1/canon.1)
  install_generated(bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions/canon)
  # Debian's zsh looks in the second.
  install_generated(zsh ${CMAKE_INSTALL_DATADIR}/zsh/site-functions/_canon
                    ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions/_canon)
endif()

install(PROGRAMS debhelper/dh_canon DESTINATION ${CMAKE_INSTALL_BINDIR})
install_link(dh_canon_elf dh_canon ${CMAKE_INSTALL_BINDIR})
install(FILES debhelper/canon.pm DESTINATION ${CMAKE_INSTALL_DATADIR}/perl5/Debian/Debhelper/Sequence)

# The prefix may be chosen as late as `cmake --install --prefix`.
install(CODE "
  set(CANON_PROGRAM \"${CMAKE_INSTALL_BINDIR}/canon\")
  set(CANON_RPM_HOOK lib/rpm/canon.lua)
  foreach(path CANON_PROGRAM CANON_RPM_HOOK)
    cmake_path(ABSOLUTE_PATH \${path} BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    cmake_path(ABSOLUTE_PATH \${path} NORMALIZE)
  endforeach()
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/rpm/macros.canon.in\" \"${CMAKE_CURRENT_BINARY_DIR}/macros.canon\" @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/macros.canon DESTINATION lib/rpm/macros.d)
install(FILES rpm/canon.lua DESTINATION lib/rpm)
install(PROGRAMS rpm/brp-canon DESTINATION lib/rpm)

foreach(tool strip-nondeterminism add-det add-determinism)
  install_link(${tool} ../../../${CMAKE_INSTALL_BINDIR}/canon lib/canon/compat)
endforeach()
install(PROGRAMS build-compare/pkg-diff.sh DESTINATION lib/canon/compat)

install(PROGRAMS slurm/canon-batch.sbatch DESTINATION ${CMAKE_INSTALL_DATADIR}/canon)
install(FILES ../README.md ../CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB RPM)
set(CPACK_PACKAGE_VENDOR "The canon developers")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_DESCRIPTION "canon rewrites build artifacts into a canonical form, says whether two builds
are the same, and names the cause of what still differs.")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_POST_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/deb/after-build.cmake)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_PROVIDES dh-sequence-canon)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "bubblewrap, locales")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "debhelper, rpm")

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE MIT)
set(CPACK_RPM_PACKAGE_GROUP Development/Tools)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
# Only dh runs the Perl files, and it brings what they need.
# Debian's brp-compress works only where /bin/sh is bash.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __requires_exclude_from dh_canon|/perl5/\n%define __brp_compress true")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib/rpm /usr/lib/rpm/macros.d /usr/share/man /usr/share/man/man1
                                                  /usr/share/perl5 /usr/share/cmake)
include(CPack)
