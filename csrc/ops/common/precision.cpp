#include "ops/common/precision.h"

#include "ops/common/product.h"

namespace myops {
namespace {

std::atomic<bool> in_process{false};
thread_local bool in_thread = false;

}  // namespace

void set_int16(bool is_on) {
  in_process = is_on;
}

Int16Scope::Int16Scope() : before_(std::exchange(in_thread, true)) {}

Int16Scope::~Int16Scope() {
  in_thread = before_;
}

bool is_int16_asked_for() {
  return in_process.load(std::memory_order_relaxed) || in_thread;
}

bool allows_int16() {
  return is_int16_asked_for() && !is_batch_invariant();
}

}  // namespace myops
