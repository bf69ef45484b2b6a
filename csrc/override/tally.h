// Counts one operator's calls. Any thread may count, and none waits.
#pragma once

#include <atomic>

#include "ops/common/checks.h"

namespace myops {

class Tally {
 public:
  void count_taken() { taken_.fetch_add(1, std::memory_order_relaxed); }

  void count_left(at::ScalarType type, Reason reason) {
    Row* row = rows_.load(std::memory_order_acquire);
    while (row && (row->type != type || row->reason != reason)) row = row->next;
    if (row == nullptr) {
      // Two threads may both add a row; the reader sums them.
      row = new Row{type, reason, {0}, rows_.load()};
      while (!rows_.compare_exchange_weak(row->next, row)) continue;
    }
    row->calls.fetch_add(1, std::memory_order_relaxed);
  }

  // Calls visit(type, reason, calls), with a null reason for the calls taken.
  template <class Visit>
  void read(bool reset, Visit visit) {
    const auto value = [reset](std::atomic<int64_t>& calls) {
      return reset ? calls.exchange(0) : calls.load();
    };
    visit(at::ScalarType::Undefined, Reason{}, value(taken_));
    for (Row* row = rows_.load(); row; row = row->next)
      visit(row->type, row->reason, value(row->calls));
  }

 private:
  struct Row {
    at::ScalarType type;
    Reason reason;
    std::atomic<int64_t> calls;
    Row* next;
  };

  std::atomic<int64_t> taken_{0};
  std::atomic<Row*> rows_{nullptr};
};

}  // namespace myops
