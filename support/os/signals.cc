#include "support/os/signals.h"

#include <atomic>
#include <csignal>

#include "support/errors.h"

namespace canon {
namespace {

std::atomic<int> guards{0};
std::atomic<int> pending_signal{0};

void die_if_signalled() {
  const int number = pending_signal;
  if (number == 0 || guards > 0) return;
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

}  // namespace

void defer_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto previous = std::signal(number, [](int received) {
      pending_signal = received;
      die_if_signalled();
    });
    if (previous == SIG_IGN) static_cast<void>(std::signal(number, SIG_IGN));  // as under nohup
  }
}

SignalGuard::SignalGuard() { ++guards; }

SignalGuard::~SignalGuard() {
  --guards;
  die_if_signalled();
}

void fail_if_signalled() {
  if (pending_signal != 0) throw Failure("interrupted");
}

}  // namespace canon
