// A KV cache in pages: writing it, reading it and attention over it. No size is 0.
#pragma once

#include "core/pages.h"

namespace myops::cpu {

void write_pages(const Pages& to, const PlainRows& keys, const PlainRows& values);
void read_pages(const PlainRows& to, const Pages& from, bool are_values);

// The pages stand for the job's `key` and `value`, and it has no `logsumexp`. A query's result
// depends on nothing but itself, its mask and the keys from its sequence's padding on.
void attend(const Attention& job, const Pages& pages);

}  // namespace myops::cpu
