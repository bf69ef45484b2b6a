// The rows of int8 and int4, whose layout is in core/grouping.h.
#include <atomic>
#include <cstring>

#include "core/grouping.h"
#include "cpu/formats/format.h"

namespace myops::cpu {
namespace {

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

template <const Grouping& G>
Weight lay_out(DType, int64_t n, int64_t k) {
  const int64_t lines = ceil_div(k, G.line_values()) + ceil_div(k, 2 * G.values);
  const int64_t col_bytes = lines * sizeof(uint32_t), cols = round_up(n, kQuantizedCols);
  return {G.format, DType::Float,   n,         k,    kQuantizedCols,
          G.values, G.step_bytes(), col_bytes, cols, Weight::kHeaderBytes + cols * col_bytes};
}

template <const Grouping& G>
std::optional<Weight> read_header(const char* bytes) {
  const GroupedHeader header = header_in(bytes);
  if (header.version == 0 || header.bits != G.bits || !is_countable(header.n, header.k)) return {};
  return lay_out<G>({}, header.n, header.k);
}

bool encode(Weight& to, const Matrices& from) {
  const auto quantize = MYOPS_FOR_THIS_CPU(grouped_codec)(to.format, from.dtype).quantize_panel;
  std::atomic<bool> is_whole{true};
  each_panel(to, [&](Range cols) {
    if (!quantize(to.panel(cols.first), from.from(0, cols.first, 0), cols.count, to.k))
      is_whole = false;
  });
  if (!is_whole) return false;
  GroupedHeader header;
  header.bits = traits_of(to.format).bits, header.n = to.n, header.k = to.k;
  header.checksum = checksum_of(header, to);
  std::memcpy(to.data, &header, sizeof header);
  return true;
}

void decode(const Matrices& to, const Weight& from, Range cols) {
  const auto restore = MYOPS_FOR_THIS_CPU(grouped_codec)(from.format, to.dtype).restore_column;
  const int skipped = cols.first % kQuantizedCols;
  for (int i = 0; i < cols.count; ++i)
    restore(to.from(0, i, 0), from.panel(cols.first - skipped), skipped + i, from.k);
}

template <const Grouping& G>
constexpr FormatTraits kTraits{
    G.format, G.bits, GroupedHeader{}.magic, GroupedHeader{}.version, lay_out<G>, read_header<G>,
    encode,   decode, has_its_checksum};

}  // namespace

const FormatTraits kInt8Format = kTraits<kInt8Groups>, kInt4Format = kTraits<kInt4Groups>;

}  // namespace myops::cpu
