// `cat` on the CPU.
#pragma once

#include "core/join.h"

namespace myops::cpu {

void join(const Join& job);

}  // namespace myops::cpu
