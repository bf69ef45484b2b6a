// A KV cache in pages: writing it, reading it and attention over it. No size is 0.
#pragma once

#include "core/pages.h"

namespace myops::cpu {

void write_pages(const Pages& to, const PlainRows& keys, const PlainRows& values);
void read_pages(const PlainRows& to, const Pages& from, bool are_values);

// A query's result depends on nothing but itself, its mask, and the keys after the left padding.
void attend(const PagedAttention& job, const Pages& pages);

}  // namespace myops::cpu
