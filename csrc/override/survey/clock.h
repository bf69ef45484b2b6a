#pragma once

#include <chrono>

namespace myops::survey {

inline double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace myops::survey
