// SIGINT, SIGTERM and SIGHUP wait until canon has removed its temporary files.
#pragma once

namespace canon {

// Without this call, those signals act at once.
void defer_signals();

// Holds back the signals while it exists. The last one to be destroyed delivers a signal that has come.
struct SignalGuard {
  SignalGuard();
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  ~SignalGuard();
};

// Long work under a guard calls this now and then. It throws Failure if a signal is waiting.
void fail_if_signalled();

}  // namespace canon
