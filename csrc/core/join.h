// What `cat` asks of a back end: copies of pieces that have the result's dtype.
#pragma once

#include <vector>

#include "core/dtype.h"

namespace myops {

// Every tensor is seen with three dimensions: those slower in the result than the joined one, the
// joined one, and the faster ones. Strides count bytes.
struct JoinStrides {
  int64_t outer, along, inner;
};

struct Piece {
  char *to, *from;
  int64_t length;  // along the joined dimension; never 0
  JoinStrides strides;
};

struct Join {
  int element_bytes;
  int64_t outer, inner;  // sizes
  JoinStrides out;
  std::vector<Piece> pieces;
};

}  // namespace myops
