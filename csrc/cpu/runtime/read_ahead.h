// Keeps memory busy between the products of a step that is repeated, such as one of decoding.
//
// Half of a small model's step can go to what lies between its products, during which only the
// leading thread works. The others meanwhile fetch the weights that they read next in the last
// step. They then finish sooner, so each product learns how much to leave to the leader. The
// weights must stay where they are from one step to the next.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "core/range.h"

namespace myops::cpu {

class ReadAhead {
 public:
  // One thread's part. No other touches it, except to claim its share of a product.
  class alignas(64) Trail {
   public:
    // Whether nobody has taken this thread's share of that product yet.
    bool claim(uint64_t ticket) {
      return claimed_.exchange(ticket, std::memory_order_relaxed) != ticket;
    }

    void start_product(int64_t product);
    void note(const char* weights, int64_t bytes);
    // Fetches a few more lines, unless it is far enough ahead.
    bool fetch();

   private:
    struct Run {
      const char* data;
      int64_t bytes;
    };
    struct Product {
      static constexpr int kMostRuns = 4;
      Run runs[kMostRuns];
      int count = 0;
      int64_t fetched = 0;
    };

    std::atomic<uint64_t> claimed_{0};
    std::vector<Product> products_;
    int64_t current_ = -1, ahead_bytes_ = 0;
    // The next line to fetch.
    int64_t product_ = 0, run_ = 0, offset_ = 0;
  };

  // The next product's units of work, in `count` shares.
  class Shares {
   public:
    Shares(ReadAhead& owner, int64_t units, int64_t count);

    // A worker's own if it can, which it has fetched.
    Range claim(int worker) const;
    Trail& start_on(int worker) const;
    void learn(int64_t weight_bytes, bool leader_has_waited) const;

   private:
    ReadAhead& owner_;
    const int64_t product_, units_, count_;
    const uint64_t ticket_;
    int64_t others_;  // the units that are not the leader's
  };

  void start_step(int threads) {
    next_ = 0;
    if (trails_.size() < std::size_t(threads)) trails_ = std::vector<Trail>(threads);
  }

  Trail* trails() { return trails_.data(); }

 private:
  std::vector<Trail> trails_;
  std::vector<float> leaders_shares_;  // where 1 is as much as each other thread's
  int64_t next_ = 0;
  uint64_t tickets_ = 0;
};

}  // namespace myops::cpu
