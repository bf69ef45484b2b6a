// The real elementary functions. docs/accuracy.md has each one's measured error.
#pragma once

#if defined(MYOPS_SCALAR)
#include "math/scalar_library.h"
#else
#include "math/real/exponential.h"
#include "math/real/logarithm.h"
#include "math/real/power.h"
#include "math/real/saturating.h"
#include "math/real/trigonometric.h"
#endif
