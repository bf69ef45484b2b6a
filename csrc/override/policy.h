// Which of ATen's calls we take: the one policy of enable(), the compile backend and the tests.
#pragma once

#include "ops/common/precision.h"
#include "ops/record/record.h"

namespace myops {

struct Circumstances {
  const Processor& processor;
  bool is_on_cuda;
  bool takes_all_cuda;                 // the user asked for it
  std::optional<at::Device> gpu = {};  // that would run the call
  bool allows_int16 = myops::allows_int16();
};

struct Decision {
  at::ScalarType type;  // that the call is counted under
  Reason reason;        // null if it is ours to try
};

// ATen's overload that `own` can stand in for.
std::optional<c10::OperatorHandle> replaced_by(const Definition& own);

// Whether ATen runs it on the CPU as other operators, which also give it its derivative.
bool decomposes(const c10::OperatorHandle& op);

// Takes symbolic sizes and tensors without data. Of others it reads at most a sample.
Decision decide(const Record& record, Arguments arguments, const Circumstances& circumstances);

}  // namespace myops
