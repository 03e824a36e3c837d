// The variables through which `canon rebuild` steers the library that it preloads into each program of a build.
#pragma once

namespace canon::preload {

// "START SHIFT" in nanoseconds. From the real time START on, each time appears SHIFT later.
inline constexpr const char* clock_variable = "CANON_CLOCK";
// "forward" or "reverse": the order of the names in a directory.
inline constexpr const char* order_variable = "CANON_FILE_ORDER";
// The number of CPUs.
inline constexpr const char* cpus_variable = "CANON_CPUS";
// A file that gets one line for each program that is started: a mark, and the program's path or name.
inline constexpr const char* log_variable = "CANON_PROGRAM_LOG";
inline constexpr char with_library = '+';
inline constexpr char without_library = '-';

}  // namespace canon::preload
