// The rows of the quantized formats, whose layouts are in core/grouping.h and core/int16_groups.h.
#include <algorithm>
#include <cstring>
#include <vector>

#include "core/int16_groups.h"
#include "cpu/formats/format.h"

namespace myops::cpu {
namespace {

constexpr bool is_table(Format format) {
  return format == Format::Int8Rows || format == Format::Int16Rows;
}

GroupedHeader header_in(const char* bytes) {
  GroupedHeader header;
  std::memcpy(&header, bytes, sizeof header);
  return header;
}

// Fletcher's, over 32-bit words and modulo 2^64. Loading waits for it, so each of four lanes takes
// every fourth word. A word's weight in the second sum is the number of words from it to the end.
Checksum checksum_of(GroupedHeader header, const Weight& weight) {
  typedef uint64_t Pair __attribute__((vector_size(16)));
  Pair even{}, odd{}, even_totals{}, odd_totals{};
  const auto add = [&](const void* data, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += sizeof(Pair)) {
      Pair words;
      std::memcpy(&words, static_cast<const char*>(data) + at, sizeof words);
      even_totals += even += words & 0xffffffff;
      odd_totals += odd += words >> 32;
    }
  };
  header.checksum = {};
  add(&header, sizeof header);
  add(weight.panel(0), weight.bytes - sizeof header);
  const Pair sums = even + odd, totals = even_totals + odd_totals;
  return {sums[0] + sums[1], 4 * (totals[0] + totals[1]) - odd[0] - 2 * even[1] - 3 * odd[1]};
}

bool has_its_checksum(const Weight& weight) {
  const GroupedHeader header = header_in(weight.data);
  return checksum_of(header, weight) == header.checksum;
}

int64_t balance_bytes(int64_t k) {
  return round_up(k, kBlockFeatures) * sizeof(BFloat16);
}

// It has the levels and their scales so far.
Weight with_bytes(Weight weight) {
  weight.bytes = Weight::kHeaderBytes +
                 round_up(weight.stored_cols * weight.col_bytes, kQuantizedLineBytes) +
                 balance_bytes(weight.k);
  return weight;
}

template <const Grouping& G>
Weight lay_out(DType, int64_t n, int64_t k) {
  const int64_t lines = ceil_div(k, G.line_values()) + ceil_div(k, 2 * G.values);
  const int64_t col_bytes = lines * sizeof(uint32_t);
  return with_bytes({G.format, DType::Float, n, k, kQuantizedCols, G.values, G.step_bytes(),
                     col_bytes, round_up(n, kQuantizedCols)});
}

Weight lay_out_int16(DType, int64_t n, int64_t k) {
  const int64_t col_bytes = (ceil_div(k, 2) + ceil_div(k, kInt16Group)) * sizeof(uint32_t);
  return with_bytes({Format::Int16, DType::Float, n, k, kQuantizedCols, kInt16Group,
                     sizeof(Int16Step), col_bytes, round_up(n, kQuantizedCols)});
}

template <Format F, int LevelBytes>
Weight lay_out_table(DType, int64_t n, int64_t k) {
  const int64_t row_bytes = k * LevelBytes + ceil_div(k, kTableGroup) * sizeof(BFloat16);
  return with_bytes(
      {F, DType::Float, n, k, 1, kTableGroup, kTableGroup * LevelBytes, row_bytes, n});
}

template <Format F>
std::optional<Weight> read_header(const char* bytes) {
  const GroupedHeader header = header_in(bytes);
  if (header.version == 0 || header.bits != traits_of(F).bits || header.is_table != is_table(F) ||
      !is_countable(header.n, header.k))
    return {};
  Weight weight = traits_of(F).lay_out({}, header.n, header.k);
  weight.taps = header.taps;
  const int64_t before_balance = weight.bytes - balance_bytes(header.k);
  if (header.version == 1) {
    if (is_table(F) || header.is_balanced || F == Format::Int16) return {};
    weight.bytes = before_balance;
  }
  if (header.is_balanced)
    weight.balance = reinterpret_cast<const BFloat16*>(bytes + before_balance);
  return weight;
}

GroupedCodec codec_of(Format format, DType dtype) {
  return is_table(format)          ? MYOPS_FOR_THIS_CPU(table_codec)(format, dtype)
         : format == Format::Int16 ? MYOPS_FOR_THIS_CPU(int16_codec)(dtype)
                                   : MYOPS_FOR_THIS_CPU(grouped_codec)(format, dtype);
}

// Layers with a balance cannot share their quantized input, so 8 bits tolerate what can at most
// double their error. At 4, balancing even mild differences takes a third off a language model's
// divergence. Large weights often meet large inputs, as in such a model's head, whose divergence
// a full balance would quadruple. A table has no inputs.
Evenness evenness_of(Format format) {
  return {format == Format::Int4 ? 1.25f : 2, is_table(format) ? 1.0f : 4,
          format == Format::Int16 ? kInt16Group : kBlockFeatures};
}

// A convolution's input often has one sign, which the rotation would gather in a single level. With
// these signs, which are a bent function's, it spreads a constant evenly.
bool is_flipped(int64_t feature) {
  return __builtin_parity(feature & feature >> 3 & 7);
}

bool encode(Weight& to, const Matrices& from) {
  char *const padding = to.panel(to.stored_cols), *const end = to.data + to.bytes;
  std::memset(padding, 0, end - padding);
  auto* const balance = reinterpret_cast<BFloat16*>(end - balance_bytes(to.k));
  // With one factor for all taps of a channel, a convolution can quantize each pixel once.
  int64_t taps = 1;
  for (const uint32_t size : to.taps) taps *= size && to.k / taps % size == 0 ? size : 1;
  if (to.k == 0 || from.row_stride != to.k * from.col_stride) taps = 1;
  const int64_t channels = to.k / taps;
  Matrices by_taps = from;
  by_taps.row_stride /= taps;
  const Balance found =
      find_balance(balance, by_taps, to.n * taps, channels, evenness_of(to.format));
  const bool has_signs = to.format == Format::Int8 && to.taps[0] && channels >= kBlockFeatures;
  for (int64_t i = 0; has_signs && i < channels; ++i) balance[i].bits |= is_flipped(i) << 15;
  for (int64_t tap = 1; tap < taps; ++tap) std::copy_n(balance, channels, balance + tap * channels);
  if (found == Balance::OutOfRange) return false;
  to.balance = found == Balance::Uneven || has_signs ? balance : nullptr;
  std::vector<float> inverse(round_up(to.k, kBlockFeatures));
  for (int64_t i = 0; i < to.k; ++i) {
    const uint32_t bits = uint32_t{balance[i].bits} << 16;
    float factor;
    std::memcpy(&factor, &bits, sizeof factor);
    inverse[i] = factor == 0 ? 0 : 1 / factor;
  }
  const auto quantize = codec_of(to.format, from.dtype).quantize_panel;
  each_panel(to,
             [&](Range cols) { quantize(to, cols, from.from(0, cols.first, 0), inverse.data()); });
  GroupedHeader header;
  header.bits = traits_of(to.format).bits, header.n = to.n, header.k = to.k, header.taps = to.taps;
  header.is_balanced = to.balance != nullptr, header.is_table = is_table(to.format);
  header.checksum = checksum_of(header, to);
  std::memcpy(to.data, &header, sizeof header);
  return true;
}

void decode(const Matrices& to, const Weight& from, Range cols, Range depth) {
  codec_of(from.format, to.dtype).restore(to, from, cols, depth);
}

void decode_panel(float* to, const Weight& from, int64_t col, Range depth) {
  codec_of(from.format, DType::Float).restore_panel(to, from, col, depth);
}

template <Format F>
constexpr FormatTraits traits(int bits, decltype(FormatTraits::lay_out) lay_out) {
  constexpr GroupedHeader kHeader;
  return {F,      bits,   kHeader.magic,    kHeader.version, lay_out, read_header<F>,
          encode, decode, has_its_checksum, decode_panel};
}

}  // namespace

const FormatTraits kInt8Format = traits<Format::Int8>(kInt8Groups.bits, lay_out<kInt8Groups>),
                   kInt4Format = traits<Format::Int4>(kInt4Groups.bits, lay_out<kInt4Groups>),
                   kInt8RowsFormat =
                       traits<Format::Int8Rows>(8, lay_out_table<Format::Int8Rows, 1>),
                   kInt16Format = traits<Format::Int16>(16, lay_out_int16),
                   kInt16RowsFormat =
                       traits<Format::Int16Rows>(16, lay_out_table<Format::Int16Rows, 2>);

}  // namespace myops::cpu
