// One of a program's calls, with ATen run beside it on copies of whatever it writes.
#pragma once

#include "override/route.h"
#include "override/survey/difference.h"

namespace myops::survey {

// Only the side that runs first finds the caches as the program left them, so the sides take turns.
enum class Turn {
  Opening,  // ours first, and ATen twice: its first call of a kind may generate a kernel
  OursFirst,
  AtenFirst,
};

struct Call {
  const Route& route;
  c10::DispatchKeySet keys;
  Arguments arguments;
  Attempt& attempt;
};

struct Trial {
  Turn turn;
  double aten = 0;
  double ours_again = 0;  // last and warm: the yardstick for calls of other sizes, at other moments
  std::optional<Difference> difference = {};
};

struct Outcome {
  Reason refusal = nullptr;  // of our kernel
  double seconds = 0;        // of the program's own call
  std::optional<Trial> trial = {};
  Reason obstacle = nullptr;  // to a trial
};

// Makes the program's call, and nothing else.
Outcome run_alone(const Call& call);

// The same to the program: its tensors, generators, warnings and counts are those of run_alone.
Outcome run_beside_aten(const Call& call, Turn turn);

// Whether this thread is running our kernel for the program, or the other side of a trial.
enum class Stage { Program, Kernel, Aside };
Stage stage();

}  // namespace myops::survey
