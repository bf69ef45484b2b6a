#include "cpu/pooling/pooling.h"

#include "cpu/pointwise/kernels.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

// The coordinates of a window's taps that lie inside, a dilation apart.
struct Inside {
  int64_t first, end;

  MYOPS_INLINE Inside(const MaxPooling::Side& side, int64_t result) {
    const auto [stride, padding, dilation] = side.window;
    first = result * stride - padding;
    end = smaller(first + (side.taps - 1) * dilation + 1, side.size);
    if (first < 0) first += round_up(-first, dilation);
  }
};

template <class V, bool HasIndex>
struct Largest {
  V value = splat<V>(-std::numeric_limits<Lane<V>>::infinity());
  Ints<V> index;

  MYOPS_INLINE void meet(V x, Ints<V> at) {
    if constexpr (HasIndex) {
      const auto wins = (x > value) | (x != x);
      value = wins ? x : value, index = wins ? at : index;
    } else {
      value = x != x ? x : max(x, value);
    }
  }

  template <class T>
  MYOPS_INLINE void write(const MaxPooling& job, int64_t offset, int64_t count) const {
    T* const out = as<T>(job.out) + offset;
    count < kCount<V> ? store_first(out, value, count) : store_as(out, value);
    if constexpr (HasIndex) {
      if (count >= kCount<V>) return store(job.indices + offset, convert<int64_t>(index));
      for (int lane = 0; lane < count; ++lane) job.indices[offset + lane] = index[lane];
    }
  }
};

template <class T, bool HasIndex>
void pool_across_channels(const MaxPooling& given, int64_t first_row, int64_t end_row, char*) {
  using V = Vec<Computed<T>>;
  const MaxPooling job = given;
  const int64_t width = job.wide.size, channels = job.channels;
  for (int64_t row = first_row; row < end_row; ++row) {
    const T* const plane =
        as<T>(job.input) + row / job.high.results * job.high.size * width * channels;
    const Inside ys(job.high, row % job.high.results);
    for (int64_t col = 0; col < job.wide.results; ++col) {
      const Inside xs(job.wide, col);
      each_vector<V>(channels, [&](int64_t channel, auto... count) MYOPS_LAMBDA {
        Largest<V, HasIndex> largest{.index = splat<Ints<V>>(ys.first * width + xs.first)};
        for (int64_t y = ys.first; y < ys.end; y += job.high.window.dilation) {
          for (int64_t at = y * width + xs.first; at < y * width + xs.end;
               at += job.wide.window.dilation)
            largest.meet(load_as<V>(plane + at * channels + channel, count...), splat<Ints<V>>(at));
        }
        largest.template write<T>(job, (row * job.wide.results + col) * channels + channel,
                                  channels - channel);
      });
    }
  }
}

// For rows of a few results, or of more padding than pixels.
template <class T>
void pool_one_by_one(const MaxPooling& given, int64_t first_row, int64_t end_row, char*) {
  using L = Computed<T>;
  const MaxPooling job = given;
  const int64_t width = job.wide.size;
  int64_t plane = first_row / job.high.results, own_row = first_row % job.high.results;
  for (int64_t row = first_row; row < end_row; ++row) {
    const T* const input = as<T>(job.input) + plane * job.high.size * width;
    const Inside ys(job.high, own_row);
    for (int64_t col = 0; col < job.wide.results; ++col) {
      const Inside xs(job.wide, col);
      L largest = -std::numeric_limits<L>::infinity();
      int64_t index = ys.first * width + xs.first;
      for (int64_t y = ys.first; y < ys.end; y += job.high.window.dilation) {
        for (int64_t at = y * width + xs.first; at < y * width + xs.end;
             at += job.wide.window.dilation) {
          const L x = load_as<L>(input + at);
          if (x > largest || x != x) largest = x, index = at;
        }
      }
      store_as(as<T>(job.out) + row * job.wide.results + col, largest);
      if (job.indices) job.indices[row * job.wide.results + col] = index;
    }
    if (++own_row == job.high.results) own_row = 0, ++plane;
  }
}

// A row with its padding, and room for the last vector of results to read past it.
int64_t staged_length(const MaxPooling::Side& wide) {
  const auto [stride, padding, dilation] = wide.window;
  const int64_t reach = (wide.results - 1) * stride + (wide.taps - 1) * dilation + 1;
  return padded(larger(reach, padding + wide.size) + 2 * kLanes<float>);
}

// Vectors run along a row of results. Padding is -inf, which never wins. Step is 0 for any stride.
template <class T, bool HasIndex, int Step>
void pool_along_rows(const MaxPooling& given, int64_t first_row, int64_t end_row, char* scratch) {
  using L = Computed<T>;
  using V = Vec<L>;
  using I = Ints<V>;
  constexpr int N = kCount<V>;
  const MaxPooling job = given;
  const int64_t stride = job.wide.window.stride, padding = job.wide.window.padding,
                dilation = job.wide.window.dilation;
  const int64_t width = job.wide.size, results = job.wide.results, length = staged_length(job.wide);
  // The rows of a window take turns in as many slots, so that each is staged once.
  const int64_t slots = smaller(job.high.taps, job.high.size);
  L* const staged = as<L>(scratch);
  const T** const held = reinterpret_cast<const T**>(staged + slots * length);
  const V lowest = Largest<V, HasIndex>{}.value;
  for (int64_t at = 0; at < slots * length; at += N) store(staged + at, lowest);
  for (int64_t slot = 0; slot < slots; ++slot) held[slot] = nullptr;
  const auto stage = [&](int64_t slot, const T* from) MYOPS_LAMBDA {
    if (std::exchange(held[slot], from) == from) return;
    L* const to = staged + slot * length + padding;
    if (width < N) return store_first(to, load_as<V>(from, width), width);
    each_whole_vector<V>(width,
                         [=](int64_t x) MYOPS_LAMBDA { store(to + x, load_as<V>(from + x)); });
  };
  const auto read = [&](const L* from, int64_t count) MYOPS_LAMBDA {
    if constexpr (Step > 0) return load_stepped<V, Step>(from);
    return lanes_from<V>([&](int lane) MYOPS_LAMBDA {
      return from[smaller(lane, count - 1) * job.wide.window.stride];
    });
  };
  int64_t plane = first_row / job.high.results, own_row = first_row % job.high.results;
  for (int64_t row = first_row; row < end_row; ++row) {
    const Inside ys(job.high, own_row);
    const int64_t first_slot =
        uint32_t(ys.first) / uint32_t(job.high.window.dilation) % uint32_t(slots);
    const auto each_row = [&](auto body) MYOPS_LAMBDA {
      for (int64_t y = ys.first, slot = first_slot; y < ys.end; y += job.high.window.dilation) {
        body(y, slot);
        if (++slot == slots) slot = 0;
      }
    };
    each_row([&](int64_t y, int64_t slot) MYOPS_LAMBDA {
      stage(slot, as<T>(job.input) + (plane * job.high.size + y) * width);
    });
    for (int64_t col = 0; col < results; col += N) {
      const I left = lane_numbers<I>() * Lane<I>(stride) + Lane<I>(col * stride - padding);
      Largest<V, HasIndex> largest{.index = left};
      if constexpr (HasIndex) {
        for (int64_t least = col * stride - padding; least < 0; least += dilation)
          largest.index += (largest.index < 0) & Lane<I>(dilation);
        largest.index += Lane<I>(ys.first * width);
      }
      each_row([&](int64_t y, int64_t slot) MYOPS_LAMBDA {
        const L* const from = staged + slot * length + col * job.wide.window.stride;
        for (int64_t tap = 0, x = 0; tap < job.wide.taps; ++tap, x += job.wide.window.dilation)
          largest.meet(read(from + x, results - col), left + Lane<I>(y * width + x));
      });
      largest.template write<T>(job, row * results + col, results - col);
    }
    if (++own_row == job.high.results) own_row = 0, ++plane;
  }
}

// Narrow planes take turns in groups, which are transposed so that each plane has a lane.
template <class T>
constexpr int64_t kGroupBytes = kLanes<Computed<T>> * sizeof(int64_t);  // for each pixel or result

template <class T, bool HasIndex>
void pool_across_planes(const MaxPooling& job, int64_t first_row, int64_t end_row, char* scratch) {
  constexpr int N = kLanes<Computed<T>>;
  const int64_t pixels = job.high.size * job.wide.size,
                results = job.high.results * job.wide.results;
  MaxPooling group = job;
  group.input = scratch, group.out = scratch + pixels * kGroupBytes<T>;
  group.indices = as<int64_t>(group.out + results * kGroupBytes<T>);
  const int64_t end = ceil_div(end_row, job.high.results);
  for (int64_t plane = ceil_div(first_row, job.high.results); plane < end; plane += N) {
    const int64_t count = group.channels = smaller(N, end - plane);
    constexpr int64_t kSize = sizeof(T);
    const auto by_planes = [=](const void* data, int64_t size, int64_t length) {
      return Block{const_cast<char*>(static_cast<const char*>(data)) + plane * length * size,
                   length * size, size};
    };
    const Block input = by_planes(job.input, kSize, pixels);
    copy_kernel(kSize)({scratch, count * kSize, kSize}, {input.data, kSize, input.row_stride},
                       pixels, count);
    pool_across_channels<T, HasIndex>(group, 0, job.high.results, nullptr);
    const auto write = [&](void* to, void* from, int64_t size) {
      copy_kernel(size)(by_planes(to, size, results),
                        {static_cast<char*>(from), size, count * size}, count, results);
    };
    write(job.out, group.out, kSize);
    if (HasIndex) write(job.indices, group.indices, sizeof(int64_t));
  }
}

template <class T, bool HasIndex>
PoolingKernel kernel_for(const MaxPooling& job) {
  if (job.channels > 1) return {pool_across_channels<T, HasIndex>, 0};
  constexpr int64_t kMostGroupedPixels = 512;  // which keeps a group in L1
  const int64_t pixels = job.high.size * job.wide.size,
                results = job.high.results * job.wide.results;
  if (2 * job.wide.results <= larger(kLanes<Computed<T>>, 14) && job.planes >= 4 &&
      larger(pixels, results) <= kMostGroupedPixels)
    return {pool_across_planes<T, HasIndex>, (pixels + 2 * results) * kGroupBytes<T>};
  constexpr int64_t kLeastResults = 4;  // that repay a vector
  if (job.wide.results < kLeastResults ||
      staged_length(job.wide) > 4 * padded(job.wide.size + kLanes<float>))
    return {pool_one_by_one<T>, 0};
  const int64_t stride = job.wide.window.stride, slots = smaller(job.high.taps, job.high.size);
  return {stride == 1   ? pool_along_rows<T, HasIndex, 1>
          : stride == 2 ? pool_along_rows<T, HasIndex, 2>
                        : pool_along_rows<T, HasIndex, 0>,
          slots * static_cast<int64_t>(staged_length(job.wide) * sizeof(Computed<T>) + sizeof(T*))};
}

}  // namespace

PoolingKernel pooling_kernel(const MaxPooling& job) {
  return visit_float(job.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return job.indices ? kernel_for<T, true>(job) : kernel_for<T, false>(job);
  });
}

}  // namespace myops::MYOPS_ISA
