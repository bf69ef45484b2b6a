#include "cpu/runtime/read_ahead.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "cpu/runtime/cpu_info.h"

namespace myops::cpu {

void ReadAhead::Trail::start_product(int64_t product) {
  if (products_.size() <= std::size_t(product)) products_.resize(product + 1);
  if (product != current_ + 1 || product_ <= product) {
    product_ = product + 1, run_ = offset_ = ahead_bytes_ = 0;
  } else {
    ahead_bytes_ -= products_[product].fetched;
  }
  current_ = product, products_[product] = {};
}

void ReadAhead::Trail::note(const char* weights, int64_t bytes) {
  Product& product = products_[current_];
  if (product.count < Product::kMostRuns) product.runs[product.count++] = {weights, bytes};
}

bool ReadAhead::Trail::fetch() {
  // A longer burst would delay the next job. Prefetches alone come faster than memory, and most are
  // then dropped, so loads follow them.
  constexpr int64_t kBurstBytes = 1024, kLeadBytes = 4096;
  if (ahead_bytes_ >= this_cpu.l2_bytes || std::size_t(product_) >= products_.size()) return false;
  Product& product = products_[product_];
  if (run_ >= product.count) return ++product_, run_ = offset_ = 0, true;
  const Run& run = product.runs[run_];
  const int64_t bytes = smaller(kBurstBytes, run.bytes - offset_);
  for (const char *at = run.data + offset_, *end = at + bytes; at < end; at += 64) {
    __builtin_prefetch(at + kLeadBytes, 0, 2);
    static_cast<void>(*static_cast<const volatile char*>(at));
  }
  ahead_bytes_ += bytes, product.fetched += bytes;
  if ((offset_ += bytes) == run.bytes) ++run_, offset_ = 0;
  return true;
}

ReadAhead::Shares::Shares(ReadAhead& owner, int64_t units, int64_t count)
    : owner_(owner),
      product_(owner.next_++),
      units_(units),
      count_(count),
      ticket_(++owner.tickets_) {
  if (owner.leaders_shares_.size() <= std::size_t(product_)) owner.leaders_shares_.push_back(1);
  const float share = owner.leaders_shares_[product_];
  others_ = units - std::lround(units * share / (count - 1 + share));
}

// The leader's is the last, so that a change of its size leaves the start of the first where it
// was.
Range ReadAhead::Shares::claim(int worker) const {
  int64_t thread = worker;
  while (!owner_.trails_[thread].claim(ticket_)) thread = (thread + 1) % count_;
  if (thread == 0) return {others_, units_ - others_};
  const int64_t first = others_ * (thread - 1) / (count_ - 1);
  return {first, others_ * thread / (count_ - 1) - first};
}

ReadAhead::Trail& ReadAhead::Shares::start_on(int worker) const {
  owner_.trails_[worker].start_product(product_);
  return owner_.trails_[worker];
}

void ReadAhead::Shares::learn(int64_t weight_bytes, bool leader_has_waited) const {
  // Under a microsecond's reading, by which it will swing about the best share.
  constexpr float kStepBytes = 32 << 10;
  const float step = std::min(1.f / 16, kStepBytes * count_ / weight_bytes);
  float& share = owner_.leaders_shares_[product_];
  share = std::clamp(share + (leader_has_waited ? step : -step), 0.125f, 2.f);
}

}  // namespace myops::cpu
