// Attention's driver. A task is some rows of one key head, with all of their keys or, if that would
// leave threads idle, with a segment or a block of them.
#include <algorithm>
#include <cmath>

#include "cpu/attention/attention.h"
#include "cpu/attention/key_ranges.h"
#include "cpu/attention/segments.h"
#include "cpu/gemm/tuning.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

// A task's queries share the cost of staging each block. With their sums and totals they take 20
// bytes for each feature, which must leave room in L2. Small heads gain nothing from more rows.
// Rounding a block to int16 costs more than staging it, and the rounded queries are smaller.
int64_t most_task_rows(const Attention& job) {
  const int64_t bytes = job.may_use_int16 ? 16 : 32;
  return std::max<int64_t>(this_cpu.l2_bytes / bytes / std::max<int64_t>(job.size, 64),
                           kWidestPanel);
}

class Plan {
 public:
  explicit Plan(const Attention& job)
      : job_(job),
        key_ranges_(job),
        threads_(threads_for_attention(job, 2)),
        heads_(job.batches * job.key_heads),
        head_rows_(job.queries * job.group),
        keys_(job.is_causal ? std::min(job.keys, job.queries) : job.keys) {
    const int64_t most = most_task_rows(job);
    const int64_t wanted =
        heads_ % threads_ ? ceil_div(tuning::kTasksPerThread * threads_, heads_) : 1;
    rows_ = std::min(most, ceil_div(head_rows_, std::max(wanted, ceil_div(head_rows_, most))));
    rows_ = std::min(round_up(rows_, kWidestPanel), head_rows_);
    blocks_ = ceil_div(head_rows_, rows_);
  }

  void run() const {
    const Segments segments(job_, rows_);
    const int64_t tasks = heads_ * blocks_;
    const bool relays =
        head_rows_ <= kMostFewQueries && tasks * ceil_div(keys_, kKeySegment) < threads_;
    const int64_t length = relays ? kKeyBlock : kKeySegment, pieces = ceil_div(keys_, length);
    const bool splits = pieces > 1 && tasks % threads_ != 0 &&
                        tasks < tuning::kTasksPerThread * threads_ && head_rows_ <= kWidestPanel;
    // Each piece's sums, if threads share them out.
    std::vector<double> sums(
        splits ? tasks * pieces * rows_ * segments.query_bytes() / sizeof(double) : 0);
    const auto stored = [&](int64_t piece, int64_t row) {
      return reinterpret_cast<char*>(sums.data()) + (piece * rows_ + row) * segments.query_bytes();
    };
    std::vector<std::atomic<double>> largest(splits && relays ? tasks * pieces * rows_ : 0);
    for (auto& unknown : largest) unknown.store(NAN, std::memory_order_relaxed);
    // A worker's scratch starts with its queries.
    const int64_t offset = padded(rows_) * sizeof(Query);
    const Scratch scratch(threads_, offset + segments.scratch_bytes());
    if (splits) {
      // A task waits only for an earlier one, which some worker has taken.
      parallel_tasks(tasks * pieces, threads_, [&](int64_t piece, int worker) {
        const int64_t key = piece % pieces * length;
        each_run(piece / pieces, scratch.of(worker), [&](Queries run, int64_t origin, int64_t row) {
          std::atomic<double>* const after = relays ? &largest[piece * rows_ + row] : nullptr;
          const Relay relay{key % kKeySegment ? after - rows_ : nullptr, after};
          if (relays) run.relay = &relay;
          segments.sum(run, origin + key, false, scratch.of(worker) + offset, stored(piece, row));
        });
      });
    }
    const auto add_block = MYOPS_FOR_THIS_CPU(total_kernels)(job_.dtype).add_block;
    const auto finish = [&](int64_t task, char* room) {
      each_run(task, room, [&](const Queries& run, int64_t origin, int64_t row) {
        const auto known = [&](int64_t key) -> char* {
          if (!splits) return nullptr;
          const int64_t first = task * pieces + (key - origin) / length;
          for (int64_t next = first + 1;
               next < smaller(first + kKeySegment / length, (task + 1) * pieces); ++next)
            add_block(run.count, job_.size, stored(first, row), stored(next, row));
          return stored(first, row);
        };
        if (segments.total_up(run, origin, room + offset, known))
          recompute_non_finite(run, origin, room + offset);
      });
    };
    // Neighbouring tasks go to one worker, which fetches the next head ahead. A few tiny heads are
    // shared out at once, since to claim each would cost more than it evens out.
    const bool are_tiny = head_rows_ <= kWidestPanel && keys_ <= kWidestPanel;
    const int64_t turns = 2 * tuning::kTasksPerThread * threads_;
    const int64_t together =
        are_tiny && tasks <= turns ? ceil_div(tasks, threads_) : larger(tasks / turns, 1);
    parallel_tasks(ceil_div(tasks, together), splits ? 1 : threads_, [&](int64_t i, int worker) {
      for (int64_t task = i * together; task < std::min(tasks, (i + 1) * together); ++task)
        finish(task, scratch.of(worker));
    });
  }

 private:
  // Calls body(queries, origin, first row) for each run of a task's queries that share an origin.
  // With batch invariance that is a query's first visible key, so what lies before cannot matter.
  template <class Body>
  void each_run(int64_t task, char* scratch, const Body& body) const {
    // The last rows see the most keys, and go first.
    const int64_t head = job_.is_causal ? task % heads_ : task / blocks_;
    const int64_t first = (blocks_ - 1 - (job_.is_causal ? task / heads_ : task % blocks_)) * rows_;
    const Queries all =
        key_ranges_.describe(reinterpret_cast<Query*>(scratch), head / job_.key_heads,
                             head % job_.key_heads, first, std::min(rows_, head_rows_ - first));
    if (!job_.is_batch_invariant) return body(all, 0, 0);
    for (int64_t row = 0, next; row < all.count; row = next) {
      const int64_t origin = all.each[row].begin;
      for (next = row + 1; next < all.count && all.each[next].begin == origin;) ++next;
      body(Queries{job_, all.batch, all.key_head, all.each + row, next - row}, origin, row);
    }
  }

  const Attention& job_;
  const KeyRanges key_ranges_;
  const int threads_;
  const int64_t heads_, head_rows_, keys_;
  int64_t rows_, blocks_;
};

}  // namespace

void attend(const Attention& job) {
  Plan(job).run();
}

}  // namespace myops::cpu
