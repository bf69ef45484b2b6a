// Where a RowJob's rows lie, and how its kernels are launched.
//
// A kernel makes a few passes over a row that each find some numbers, and then writes. Long rows
// that are too few to fill the GPU are split among blocks. The kernel is then launched once for
// each pass and once to write, and reads what the earlier stages found.
#pragma once

#include "cuda/rows/walk.cuh"

namespace myops::cuda {

constexpr int kMostFindings = 3;  // of one pass

// These keep each kind of kernel from spilling.
template <class T, int N>
constexpr int kLeastBlocks = sizeof(T) == 8 ? 1
                             : N == 1       ? 2
                                            : 0;

struct Rows {
  RowJob job;
  int64_t run;           // neighbouring elements: a group's channels if those come last, or 1
  int64_t length;        // of a team's row, which for group_norm is a group
  int64_t side_by_side;  // such rows in each of job.outer
  Teams teams;

  int splits = 1, stage = 0;
  int64_t split_length;
  char* findings = nullptr;  // [pass][split][row]

  Rows(const RowJob& job, int elements_per_pack)
      : job(job),
        run(job.function == RowFunction::GroupNorm && job.inner > 1 ? job.channels_per_group : 1),
        length(job.length * run),
        side_by_side(job.inner / run),
        teams(teams_for(job.outer * side_by_side, run > 1 ? 1 : side_by_side, length,
                        elements_per_pack)),
        split_length(length) {
    // Below a block for each multiprocessor, this many rounds take longer than the launches.
    constexpr int64_t kFewBlocks = kBlocksToFillGpu / 8, kLeastRounds = 16;
    const int64_t round = teams.size * packs_per_round(elements_per_pack) * elements_per_pack;
    const int64_t rounds = ceil_div(length, round);
    if (teams.blocks() >= kFewBlocks || rounds < kLeastRounds) return;
    // A member adds up at most 8 splits, without compensation.
    const int64_t wanted = smaller(kBlocksToFillGpu / teams.blocks(), 8 * teams.size);
    split_length = round * larger(2, ceil_div(rounds, wanted));
    splits = ceil_div(length, split_length);
  }
};

// A thread's row. The blocks of a row's splits are neighbours.
template <class T, int N, bool HasRuns = false>
struct Row : Member, Walk<Computed<T>, N> {
  using L = Computed<T>;

  MYOPS_DEVICE explicit Row(const Rows& rows)
      : Row(rows, rows.splits == 1 ? blockIdx.x : blockIdx.x / rows.splits) {}

  MYOPS_DEVICE auto read(int input) const {
    const T* const data = reinterpret_cast<const T*>(rows_.job.inputs[input]);
    return this->input([this, data](int64_t at, auto width) {
      return load_pack<decltype(width)::value>(data + offset_of(at));
    });
  }

  // The next pass: joins what `look()` gives in each of the row's threads.
  template <int K, class Look, class Join>
  MYOPS_DEVICE Array<L, K> find(Array<L, K> neutral, Look look, Join join) {
    static_assert(K <= kMostFindings);
    const int pass = passes_++;
    const auto finding = [&](int split) -> Array<L, K>& {
      const int64_t at = (pass * rows_.splits + split) * rows_.teams.rows + row;
      return *reinterpret_cast<Array<L, K>*>(rows_.findings + at * kMostFindings * sizeof(L));
    };
    const bool is_due = rows_.splits == 1 || pass == rows_.stage;
    Array<L, K> found = is_due ? look() : neutral;
#pragma unroll 1
    for (int split = index; has_row && pass < rows_.stage && split < rows_.splits; split += size) {
#pragma unroll
      for (int k = 0; k < K; ++k) found.of[k] = join(k, found.of[k], finding(split).of[k]);
    }
    found = combined(found, join);
    if (is_due && rows_.splits > 1 && has_row && index == 0) finding(split_) = found;
    return found;
  }

  // A pass for the K sums of terms(an element of each input).
  template <int K, class Terms, class... Inputs>
  MYOPS_DEVICE Array<L, K> find_sums(Terms terms, const Inputs&... inputs) {
    const auto look = [&] { return this->template sums<K>(terms, inputs...); };
    return find(Array<L, K>{}, look, [](int, L a, L b) { return a + b; });
  }

  template <class Term, class... Inputs>
  MYOPS_DEVICE L find_sum(Term term, const Inputs&... inputs) {
    return find_sums<1>([&](auto... x) { return Array<L, 1>{term(x...)}; }, inputs...).of[0];
  }

  // After the last pass: whether its findings hold, so that it is time to write.
  MYOPS_DEVICE bool is_known() const { return rows_.splits == 1 || rows_.stage == passes_; }

  // True in one thread of the row.
  MYOPS_DEVICE bool leads() const { return has_row && index == 0 && split_ == 0; }

  template <int Count>
  MYOPS_DEVICE void write(int64_t at, Array<L, Count> values) const {
    store_pack(reinterpret_cast<T*>(rows_.job.out) + offset_of(at), values);
  }

  // Writes function(an element of each input).
  template <class Function, class... Inputs>
  MYOPS_DEVICE void write_each(Function function, const Inputs&... inputs) const {
    const auto body = [&](int64_t at, auto... packs) { write(at, mapped(function, packs...)); };
    this->each(body, inputs...);
  }

 private:
  MYOPS_DEVICE Row(const Rows& rows, unsigned block)
      : Row(rows, block, blockIdx.x - block * rows.splits) {}

  MYOPS_DEVICE Row(const Rows& rows, unsigned block, int split)
      : Member(rows.teams, block),
        Walk<L, N>(*this, split * rows.split_length,
                   smaller((split + 1) * rows.split_length, rows.length), row * rows.length),
        rows_(rows),
        split_(split) {
    const int64_t outer = N > 1 ? row : row / rows.side_by_side;
    start_ =
        outer * rows.job.length * rows.job.inner + (row - outer * rows.side_by_side) * rows.run;
  }

  MYOPS_DEVICE int64_t offset_of(int64_t at) const {
    if constexpr (N > 1) return start_ + at;
    const int64_t runs = HasRuns ? at / rows_.run : at;
    return start_ + runs * rows_.job.inner + (HasRuns ? at - runs * rows_.run : 0);
  }

  const Rows& rows_;
  const int split_;
  int passes_ = 0;
  int64_t start_;
};

// `Parameters` is Rows, or derives from it.
template <class Parameters>
void launch_stages(void (*kernel)(Parameters), int passes, Parameters p, Queue& queue) {
  const size_t bytes = kMostFindings * element_size(computed(p.job.dtype));
  if (p.splits > 1) p.findings = queue.scratch(passes * p.splits * p.teams.rows * bytes);
  for (p.stage = 0; p.stage <= (p.splits > 1 ? passes : 0); ++p.stage)
    launch(kernel, p.teams.blocks() * p.splits, queue, p, p.teams.shared_bytes(bytes));
}

template <class T>
bool is_read_in_packs(const RowJob& job) {
  // A pack may span two channels, but no more.
  const int64_t pixels = job.length / job.channels_per_group;
  const void* const addresses[] = {job.inputs[0], job.inputs[1], job.out, job.weight.data,
                                   job.bias.data};
  bool is_so = job.inner == 1 && pixels >= kPacked<T> &&
               (job.length % kPacked<T> == 0 || may_have_edges(job.length, kPacked<T>));
  for (const void* address : addresses) is_so = is_so && is_aligned(address, kWidestAccess);
  return is_so;
}

// Calls `start(Tag<T>, integral_constant<N>, rows)`.
template <class Start>
void with_rows_of(const RowJob& job, Start start) {
  visit_float(job.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if (is_read_in_packs<T>(job))
      return start(tag, std::integral_constant<int, kPacked<T>>{}, Rows(job, kPacked<T>));
    start(tag, std::integral_constant<int, 1>{}, Rows(job, 1));
  });
}

// map_rows for the norms.
void normalize(const RowJob& job, Queue& queue);

}  // namespace myops::cuda
