#pragma once

#include <memory>
#include <mutex>

namespace canon {

// A value that is made when it is first needed. Threads may share it.
template <class T>
class Lazy {
 public:
  T& get(const auto& make) {
    std::call_once(made_, [&] { value_.reset(new T(make())); });
    return *value_;
  }

 private:
  std::once_flag made_;
  std::unique_ptr<T> value_;
};

}  // namespace canon
