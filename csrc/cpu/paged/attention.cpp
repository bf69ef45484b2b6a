// The driver of attention over pages. A task is some queries of one key head, with all of their
// keys or, if that would leave threads idle, with a segment of them.
#include <algorithm>
#include <vector>

#include "cpu/attention/arena.h"
#include "cpu/attention/key_ranges.h"
#include "cpu/gemm/tuning.h"
#include "cpu/paged/kernels.h"
#include "cpu/paged/paged.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

// Beside this many queries, to widen a segment costs 2%. Their totals still leave it room in L2.
constexpr int64_t kMostTaskRows = 144;

// Neighbouring sequences with the same pages, as beams have in cross-attention, read them once.
struct Block {
  int64_t sequence, first_row, rows;  // which run on through the further sequences
};

class Plan {
 public:
  Plan(const PagedAttention& job, const Pages& pages)
      : job_(job), pages_(pages), key_ranges_(job), head_rows_(job.queries * job.group) {
    for (int64_t first = 0, next; first < pages.batch; first = next) {
      for (next = first + 1; next < pages.batch && share_pages(first, next);) ++next;
      const int64_t rows = (next - first) * head_rows_;
      const int64_t height = ceil_div(rows, ceil_div(rows, kMostTaskRows));
      // The last rows see the most keys, and go first.
      for (int64_t end = rows; end > 0; end -= height)
        blocks_.push_back({first, larger(end - height, 0), smaller(height, end)});
      most_rows_ = larger(most_rows_, height);
      segments_ =
          larger(segments_, ceil_div(pages.end + pages.sequences[first].shift, kSegmentKeys));
    }
  }

  void run() const {
    const int threads = threads_for_attention(job_, 2);
    const int64_t tasks = blocks_.size() * job_.key_heads, length = sums_length(job_.size);
    const bool splits =
        segments_ > 1 && tasks % threads != 0 && tasks < tuning::kTasksPerThread * threads;
    const int64_t piece = most_rows_ * length;
    const Scratch scratch(threads, Room(*this, nullptr).bytes,
                          splits ? tasks * segments_ * piece * sizeof(float) : 0);
    float* const shared = reinterpret_cast<float*>(scratch.shared());
    if (splits) {
      parallel_tasks(tasks * segments_, threads, [&](int64_t i, int worker) {
        const Task task(*this, i / segments_, Room(*this, scratch.of(worker)));
        task.sum(i % segments_, shared + i * piece);
      });
    }
    const auto merge = MYOPS_FOR_THIS_CPU(total_kernels)(DType::Float).merge;
    parallel_tasks(tasks, splits ? 1 : threads, [&](int64_t i, int worker) {
      const Room room(*this, scratch.of(worker));
      const Task task(*this, i, room);
      const int64_t rows = task.block.rows;
      for (int64_t row = 0; row < rows; ++row)
        room.totals[row * length + padded(job_.size) + 1] = 0;
      for (int64_t segment = 0; segment < segments_; ++segment) {
        if (!task.sees(segment)) continue;
        float* const sums = splits ? shared + (i * segments_ + segment) * piece : room.sums;
        if (!splits) task.sum(segment, sums);
        merge(rows, job_.size, room.totals, reinterpret_cast<char*>(sums));
      }
      kernels_.finish(job_, room.queries, rows, room.totals);
    });
  }

 private:
  // A worker's scratch. Without any, it only counts.
  struct Room {
    PagedQuery* queries;
    float *scaled, *sums;
    double* totals;
    char* of_kernel;
    int64_t bytes;

    Room(const Plan& plan, char* scratch) {
      const int64_t rows = plan.most_rows_, size = plan.job_.size;
      Arena arena(scratch);
      queries = arena.take<PagedQuery>(rows);
      scaled = arena.take<float>(rows * padded(size));
      sums = arena.take<float>(rows * sums_length(size));
      totals = arena.take<double>(rows * sums_length(size));
      of_kernel = arena.take<char>(plan.kernels_.scratch_bytes(plan.pages_.layout));
      bytes = arena.used();
    }
  };

  struct Task {
    const Plan& plan;
    const Room room;
    const Block& block;
    const int64_t head;
    const PagedSequence& sequence;
    int64_t begin = INT64_MAX, end = 0;  // the slots that any query sees

    Task(const Plan& plan, int64_t task, const Room& room)
        : plan(plan),
          room(room),
          block(plan.blocks_[task / plan.job_.key_heads]),
          head(task % plan.job_.key_heads),
          sequence(plan.pages_.sequences[block.sequence]) {
      const PagedAttention& job = plan.job_;
      for (int64_t i = 0; i < block.rows; ++i) {
        const int64_t row = block.first_row + i, batch = block.sequence + row / plan.head_rows_;
        Query query;
        plan.key_ranges_.describe(&query, batch, head, row % plan.head_rows_, 1);
        query.begin = larger(query.begin, plan.pages_.begin);
        room.queries[i] = {query, job.query.row(batch, query.head, query.position),
                           job.out.row(batch, query.head, query.position), query.head};
        if (query.begin >= query.end) continue;
        begin = smaller(begin, query.begin + sequence.shift);
        end = larger(end, query.end + sequence.shift);
      }
      plan.kernels_.scale_queries(room.scaled, job, room.queries, block.rows);
    }

    bool sees(int64_t segment) const { return overlaps(segment * kSegmentKeys, kSegmentKeys); }

    void sum(int64_t index, float* sums) const {
      if (!sees(index)) return;
      PagedSegment segment{plan.pages_.layout,
                           {},
                           page((index + 1) * kSegmentPages),
                           index * kSegmentKeys - sequence.shift};
      for (int i = 0; i < kSegmentPages; ++i) segment.pages[i] = page(index * kSegmentPages + i);
      plan.kernels_.sum(plan.job_, room.queries, room.scaled, block.rows, segment, room.of_kernel,
                        sums);
    }

   private:
    bool overlaps(int64_t slot, int64_t count) const { return slot < end && slot + count > begin; }

    const char* page(int64_t index) const {
      if (!overlaps(index * kPageKeys, kPageKeys)) return nullptr;
      return sequence.pages[index] + head * plan.pages_.layout.head_bytes();
    }
  };

  bool share_pages(int64_t first, int64_t second) const {
    const PagedSequence &a = pages_.sequences[first], &b = pages_.sequences[second];
    const int64_t count = ceil_div(pages_.end + a.shift, kPageKeys);
    return a.shift == b.shift && std::equal(a.pages, a.pages + count, b.pages);
  }

  const PagedAttention& job_;
  const Pages& pages_;
  const KeyRanges key_ranges_;
  const PagedKernels kernels_ = MYOPS_FOR_THIS_CPU(paged_kernels)();
  const int64_t head_rows_;
  std::vector<Block> blocks_;
  int64_t most_rows_ = 0, segments_ = 0;
};

}  // namespace

void attend(const PagedAttention& job, const Pages& pages) {
  Plan(job, pages).run();
}

}  // namespace myops::cpu
