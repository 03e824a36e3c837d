// What an absolute path says about the machine that a build ran on. The paths have slashes, not backslashes.
#pragma once

#include <string_view>

namespace canon {

// Where an operating system installs files. No build runs there.
bool is_system_path(std::string_view path);
// Where builds usually run, or the path of a source file outside the system's directories.
bool is_build_path(std::string_view path);
bool is_shell(std::string_view path);
// A file directly in a directory of programs, such as /bin/sed.
bool is_program_path(std::string_view path);
// A name such as mktemp and compilers make up.
bool is_temporary_name(std::string_view name);

}  // namespace canon
