// The time that a program spends in each of torch's operators, without that of those they call.
//
// torch's profiler keeps every event, and a program may be using it; this keeps only the sums.
#pragma once

#include <map>
#include <string>

namespace myops::survey {

struct OperatorTime {
  int64_t calls = 0;
  double seconds = 0;
};

// By name, and by whether we took the call, so that its time is only the dispatcher's.
using Profile = std::map<std::pair<std::string, bool>, OperatorTime>;

// For all threads, while the survey is on.
void start_profile();

// Takes the time of a call of ours out of the operators under way on this thread.
void exclude_from_profile(double seconds, bool was_taken);

Profile profile();

}  // namespace myops::survey
