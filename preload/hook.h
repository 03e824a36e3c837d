// The library runs inside any program, even inside its malloc. So it uses the C library alone, and takes no lock.
#pragma once

#include <dlfcn.h>

// Defines a function that takes the place of the C library's. Its own name differs, so that no header's declaration or
// redirection interferes.
#define HOOK(Result, name, ...)                                                  \
  [[gnu::visibility("default")]] Result hook_##name(__VA_ARGS__) __asm__(#name); \
  Result hook_##name(__VA_ARGS__)

// The function that a hook has replaced.
#define NEXT(name)                                                                                 \
  ([] {                                                                                            \
    static decltype(&hook_##name) next = nullptr;                                                  \
    if (next == nullptr) next = reinterpret_cast<decltype(&hook_##name)>(dlsym(RTLD_NEXT, #name)); \
    return next;                                                                                   \
  }())
