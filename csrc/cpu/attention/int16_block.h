// A whole block of keys against panels of queries, with both products in 16-bit integers.
//
// The values of a block share scales, so only a query that sees all of its keys takes this path,
// and only if rounding leaves its scores accurate. Each query decides by itself.
#pragma once

#include "cpu/attention/panel.h"
#include "cpu/formats/int16_levels.h"

namespace myops::MYOPS_ISA {

static_assert(kKeyBlock == kInt16Group);

// Fewer queries for each key would not repay rounding it.
constexpr int kLeastInt16Queries = 64;

// Null if the job stays in floats.
MYOPS_INLINE const GemmConfig* int16_config_for(const Attention& job) {
  const bool pays = job.may_use_int16 && job.dtype != DType::Double && job.keys >= kKeyBlock &&
                    job.queries * job.group >= kLeastInt16Queries;
  return pays ? cpu::int16_config(job.dtype) : nullptr;
}

// A panel's running sums, as by_panels keeps them.
struct PanelSums {
  Grid<float> values;
  float *largest, *weight;
};

class Int16Block {
  using V = Vec<float>;
  using I = Vec<int32_t>;
  static constexpr int N = kCount<V>, kWidth = kPanelStride<float>;
  static constexpr int kStepLength = sizeof(Int16Step) / sizeof(float);

 public:
  // Of a panel of rounded queries, in floats.
  static MYOPS_INLINE int64_t panel_length(int64_t size) {
    return ceil_div(size, kInt16Group) * kStepLength * kWidth;
  }

  MYOPS_INLINE Int16Block(Arena& arena, int64_t size)
      : size_(size),
        keys_(rows(arena, kKeyBlock, ceil_div(size, kInt16Group) * kStepLength)),
        balanced_(rows(arena, kKeyBlock, size)),
        values_(rows(arena, size, kStepLength)),
        weights_{arena.take<float>(panel_length(kKeyBlock)), 0},
        of_features_(arena.take<float>(size)),
        of_keys_(arena.take<float>(kKeyBlock)) {}

  // Returns whether integers can hold the block. `values` are padded to whole vectors.
  MYOPS_OUTLINE bool round(const GemmConfig& config, const Matrices& keys, Grid<float> values) {
    config_ = &config;
    pack_rows(config, keys_, keys, kKeyBlock, size_);
    int32_t largest = 0;
    for (int key = 0; key < kKeyBlock; ++key) {
      for (int64_t group = 0; group * kInt16Group < size_; ++group)
        largest = larger(largest, load<int32_t>(keys_[key] + group * kStepLength + kInt16Pairs));
    }
    largest_key_scale_ = bit_cast<float>(largest);
    if (!is_finite(largest_key_scale_) || !balance(values)) return false;
    pack_rows(config, values_, balanced_.matrix().transposed(), size_, kKeyBlock);
    return true;
  }

  // Adds the block to the sums of the queries that it suits, and returns a bit for each of those.
  MYOPS_OUTLINE uint64_t attend(uint64_t seeing, const Query* queries, int64_t lanes, float* panel,
                                const PanelMask<float>& mask, const View& view, Grid<float> scores,
                                const PanelSums& sums, RowsAhead& ahead) const {
    product<false>(*config_, scores, Onto<float>{false}, keys_, Grid<float>{panel, 0}, kKeyBlock,
                   lanes, size_, kRunLength, &ahead);
    // Before the mask, which adds nothing to their error. A sample will do.
    V spreads[kWidth / N];
    for (int64_t lane = 0; lane < lanes; lane += N)
      spreads[lane / N] = largest_of<8>(scores.data + lane) - least_of<8>(scores.data + lane);
    mask.apply(scores, queries, lanes, view);
    uint64_t taken = 0, masked = 0;
    for (int64_t i = 0; view.has_mask && i < lanes; ++i)
      masked |= uint64_t{queries[i].mask != nullptr} << i;
    for (int64_t lane = 0; lane < round_up(lanes, kQuantizedCols); lane += N) {
      const I sees = lanes_in(seeing >> lane);
      const I is_taken = weigh(lane, sees, lanes_in(masked >> lane), spreads + lane / N, panel,
                               scores.from(0, lane), sums);
      taken |= uint64_t(sum_lanes(is_taken & splat<I>(1) << lane_numbers<I>())) << lane;
    }
    if (taken)
      product<false>(*config_, sums.values, Onto<float>{true}, values_, weights_, size_, lanes,
                     kKeyBlock, kRunLength, &ahead);
    return taken;
  }

 private:
  // Sizes beyond these go in floats, so that nothing below leaves the range.
  static constexpr float kLeastFeature = 0x1p-60f, kMostFeature = 0x1p60f, kLeastKey = 0x1p-20f;
  // The mean of a key's other values, beside its largest. Normal ones have about 0.3.
  static constexpr float kLeastOthers = 1.0f / 64;
  // Beside the block's largest, a smaller weight counts as this. It stays negligible for any key.
  static constexpr float kLeastExponent = -40;
  // From this size on, a score's own rounding counts.
  static constexpr float kMostScore = 0x1p12f;
  // A mask has hidden a key whose score is this far below the largest.
  static constexpr float kHiddenBelow = 80;
  // A score's error is about 19,000 times both scales. It may be 2^-12 of the spread of the block's
  // scores, or of 1, which is about what TF32 has.
  static constexpr float kErrorPerScales = 19000 * 0x1p12f;

  static MYOPS_INLINE Grid<float> rows(Arena& arena, int64_t count, int64_t length) {
    return {arena.take<float>(count * staged_length(length)), staged_length(length)};
  }

  // Of the scores of every Step-th key, for a vector of queries.
  template <int Step, class Combine>
  static MYOPS_INLINE V fold_scores(const float* scores, Combine combine) {
    V folded[4];
    unroll<4>([&](auto i) MYOPS_LAMBDA { folded[i] = load<V>(scores + i * Step * kWidth); });
    for (int key = 4 * Step; key < kKeyBlock; key += 4 * Step) {
      unroll<4>([&](auto i) MYOPS_LAMBDA {
        folded[i] = combine(load<V>(scores + (key + i * Step) * kWidth), folded[i]);
      });
    }
    return combine(combine(folded[0], folded[1]), combine(folded[2], folded[3]));
  }

  template <int Step = 1>
  static MYOPS_INLINE V largest_of(const float* scores) {
    return fold_scores<Step>(scores, [](V a, V b) MYOPS_LAMBDA { return max(a, b); });
  }

  template <int Step = 1>
  static MYOPS_INLINE V least_of(const float* scores) {
    return fold_scores<Step>(scores, [](V a, V b) MYOPS_LAMBDA { return min(a, b); });
  }

  static MYOPS_INLINE I lanes_in(uint64_t bits) {
    return (splat<I>(int32_t(bits)) & splat<I>(1) << lane_numbers<I>()) != 0;
  }

  // Of each feature, the inverse of its sizes' geometric mean, which no single key decides.
  MYOPS_INLINE bool measure_features(Grid<float> values) const {
    for (int64_t at = 0; at < size_; at += N) {
      I peak{}, logarithms{}, count{};
      for (int key = 0; key < kKeyBlock; ++key) {
        const I size = size_of(load<V>(values[key] + at));
        peak = max(peak, size), logarithms += size >> 8, count -= size != 0;
      }
      const V mean =
          V(convert<int32_t>(convert<float>(logarithms) / convert<float>(max(count, splat<I>(1))))
            << 8);
      if (any(peak != 0 && !(mean >= kLeastFeature && V(peak) <= kMostFeature))) return false;
      store(of_features_ + at, int16::inverse_of(mean));
    }
    return true;
  }

  // Divides each key's values by their size, which its weights take over: a key with most of the
  // weight often has tiny values. That fails if one value of a key dwarfs its others.
  MYOPS_INLINE bool balance(Grid<float> values) const {
    if (!measure_features(values)) return false;
    V largest{};
    for (int first = 0; first < kKeyBlock; first += N) {
      V peaks[N], sums[N];
      for (int i = 0; i < N; ++i) {
        V peak{}, sum{};
        for (int64_t at = 0; at < size_; at += N) {
          const V size = fabs(load<V>(values[first + i] + at)) * load<V>(of_features_ + at);
          peak = max(peak, size), sum += size;
        }
        peaks[i] = peak, sums[i] = sum;
      }
      const V peak = fold_each<N>(peaks, [](V a, V b) MYOPS_LAMBDA { return max(a, b); });
      const V sum = fold_each<N>(sums, [](V a, V b) MYOPS_LAMBDA { return a + b; });
      if (any(sum - peak < peak * ((size_ - 1) * kLeastOthers))) return false;
      store(of_keys_ + first, peak), largest = max(largest, peak);
    }
    const V to_one = int16::inverse_of(splat<V>(largest_lane(largest)));
    for (int first = 0; first < kKeyBlock; first += N) {
      const V size = load<V>(of_keys_ + first) * to_one;
      if (any(size < kLeastKey)) return false;
      store(of_keys_ + first, size);
      const V inverses = 1 / size;
      for (int i = 0; i < N; ++i) {
        for (int64_t at = 0; at < size_; at += N)
          store(balanced_[first + i] + at, load<V>(values[first + i] + at) * inverses[i]);
      }
    }
    return true;
  }

  // exp(score) 2^octaves, for whole octaves, which come with kSumOrigin and the bias added. The
  // polynomial is the cubic nearest to 2^r, in relative terms: within 7.5e-5.
  static MYOPS_INLINE V rough_weight(V score, V octaves) {
    const V log2_of_e = splat<V>(FitFor<V>::kLog2OfE[0]),
            shifted = mul_add(score, log2_of_e, octaves);
    const V r = mul_add(score, log2_of_e, octaves - shifted);
    V power = splat<V>(0.0551716688f);
    for (float term : {0.242611133f, 0.693260986f, 0.999928073f})
      power = mul_add(power, r, splat<V>(term));
    return power * V(bits_of(shifted) << 23);
  }

  // Rounds the weights of one vector of queries, and returns the lanes that it takes.
  MYOPS_INLINE I weigh(int64_t lane, I sees, I has_mask, const V* spread, const float* panel,
                       Grid<float> scores, const PanelSums& sums) const {
    const int64_t place =
        lane / kQuantizedCols * kQuantizedCols * kStepLength + lane % kQuantizedCols;
    float* const scales = weights_.data + place;
    if (!any(sees)) return store(scales, V{}), sees;
    const V top = largest_of(scores.data);
    if (any(has_mask)) sees &= !has_mask || top - least_of(scores.data) < kHiddenBelow;
    I of_query{};
    for (int64_t at = 0; at < panel_length(size_); at += kStepLength * kWidth)
      of_query = max(of_query, load<I>(panel + at + place));
    const I is_taken = sees && fabs(top) < kMostScore &&
                       V(of_query) * largest_key_scale_ * kErrorPerScales <= at_least(*spread, 1) &&
                       is_finite(*spread);

    // Weights are relative to the whole octave above the largest.
    const V above = (top * float{FitFor<V>::kLog2OfE[0]} + 0.5f + kSumOrigin) - kSumOrigin;
    const V octaves = kSumOrigin + kExponentBias<V> + kWeightMargin - above,
            lowest = top + kLeastExponent;
    const float* const of_keys = of_keys_;
    V weights[2] = {}, squares[2] = {};
    for (int key = 0; key < kKeyBlock; key += 4) {
      unroll<4>([&](auto i) MYOPS_LAMBDA {
        float* const at = scores.data + (key + i) * kWidth;
        const V weight = rough_weight(max(lowest, load<V>(at)), octaves),
                scaled = weight * of_keys[key + i];
        weights[i % 2] += weight, squares[i % 2] = mul_add(scaled, scaled, squares[i % 2]);
        store(at, scaled);
      });
    }
    const V square = squares[0] + squares[1],
            peak = at_most(sqrt(square), 1 << kWeightMargin) * 1.001f;
    const V scale = int16::scale_for(square, peak), inverse = int16::inverse_of(scale);
#pragma GCC unroll 4
    for (int pair = 0; pair < kInt16Pairs; ++pair) {
      const float* const at = scores.data + 2 * pair * kWidth;
      store(scales + (1 + pair) * kQuantizedCols,
            int16::pair_of(load<V>(at), load<V>(at + kWidth), inverse));
    }

    const V before = load<V>(sums.largest + lane), origin = above * float{FitFor<V>::kLn2[0]};
    const V now = is_taken ? max(origin, before) : before;
    const V factor = decay(before - now), share = decay(origin - now);
    store(scales, is_taken ? scale * share : V{});
    store(sums.largest + lane, now);
    store(sums.weight + lane, mul_add(load<V>(sums.weight + lane), factor,
                                      is_taken ? (weights[0] + weights[1]) * share : V{}));
    if (any(factor != 1)) {
      for (float* at = sums.values.data + lane; at < sums.values[size_]; at += kWidth)
        store(at, load<V>(at) * factor);
    }
    return is_taken;
  }

  int64_t size_;
  const GemmConfig* config_ = nullptr;
  Grid<float> keys_, balanced_, values_, weights_;
  float *of_features_, *of_keys_;
  float largest_key_scale_ = 0;
};

}  // namespace myops::MYOPS_ISA
