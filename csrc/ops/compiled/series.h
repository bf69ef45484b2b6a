// The calls that compiled code makes of our operators, one directly after the other.
#pragma once

#include "ops/record/record.h"

namespace myops {

struct Call {
  const Definition* definition;
  c10::SmallVector<c10::IValue, 8> arguments;
  at::Tensor out;  // for the first result
  Work work;       // if it is kept
};

class Series {
 public:
  void add(Call call);
  void clear() { calls_.clear(), read_bytes_ = written_bytes_ = 0; }
  size_t written_bytes() const { return written_bytes_; }

  // With the threads kept awake. If it `repeats`, no further call may be added, and each one's
  // arguments are checked only the first time.
  void run(bool repeats);

 private:
  std::vector<Call> calls_;
  size_t read_bytes_ = 0, written_bytes_ = 0;
};

void run_call(Call& call, bool repeats);

}  // namespace myops
