// Convolutions in a row. A task takes some rows of the last result through all layers, a band at a
// time, so that what lies between the layers stays in L2.
#include <algorithm>
#include <cstring>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/convolution.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

constexpr int kY = 3;  // in a Volume

// Of the last result's rows. A thread computes those again that it shares with its neighbours, and
// reads all the weights.
constexpr int64_t kLeastShare = 7;
constexpr int64_t kAllRows = INT32_MAX;  // also those that the next layer does not read

// Of the input, without the padding.
Range rows_read(const Convolution& layer, Range results) {
  return windows_of(layer).axes[kHigh].part(results).read_inside();
}

int64_t row_bytes(const Convolution& layer) {
  return layer.out.strides[kY] * element_size(layer.dtype);
}

// Some rows of one image of a result, from `data` on.
struct Band {
  char* data;
  Range rows;
};

class Chain {
 public:
  explicit Chain(const std::vector<Convolution>& layers)
      : layers_(layers), images_(layers[0].out.sizes[0]), height_(layers.back().out.sizes[kY]) {
    double work = 0;
    for (const Convolution& layer : layers) {
      const Im2col windows = windows_of(layer);
      work +=
          1.0 * windows.pixels() * layer.out.sizes[1] * (windows.depth() + tuning::kWorkPerElement);
    }
    threads_ = threads_for(work * sizeof(float), tuning::kWorkPerThread);
  }

  void run() const {
    const int64_t rows = images_ * height_, share = ceil_div(rows, threads_);
    const bool has_whole_images = images_ % threads_ == 0;
    if (!has_whole_images && share < kLeastShare) return run_whole();
    int64_t band = smaller(share, height_);
    while (band > 1 && bytes_for(band) > this_cpu.l2_bytes / 2) band = band * 3 / 4;
    const Scratch scratch(threads_, bytes_for(band), 0, Scratch::kAroundOthers);
    parallel_ranges(rows, threads_, 1, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t count; begin < end; begin += count) {
        count = smaller(height_ - begin % height_, end - begin);
        run_rows(begin / height_, {begin % height_, count}, band, scratch.of(worker));
      }
    });
  }

 private:
  // The most that a layer holds for a band of this many rows of the last result.
  int64_t bytes_held(size_t index, int64_t rows) const {
    for (size_t later = layers_.size() - 1; later > index; --later)
      rows = smaller(windows_of(layers_[later]).axes[kHigh].extent(rows),
                     layers_[later].input.sizes[kY]);
    return round_up(rows * row_bytes(layers_[index]), kLineBytes);
  }

  int64_t bytes_for(int64_t rows) const {
    int64_t bytes = 0;
    for (size_t index = 0; index + 1 < layers_.size(); ++index) bytes += bytes_held(index, rows);
    return bytes;
  }

  void run_whole() const {
    const Scratch scratch(0, 0, images_ * bytes_for(kAllRows), Scratch::kAroundOthers);
    char *room = scratch.shared(), *input = layers_[0].input.data;
    for (Convolution layer : layers_) {
      layer.input.data = input;
      if (!layer.out.data) {
        layer.out.data = input = room;
        room += round_up(images_ * layer.out.sizes[kY] * row_bytes(layer), kLineBytes);
      }
      convolve(layer);
    }
  }

  void run_rows(int64_t image, Range rows, int64_t most, char* room) const {
    const size_t last = layers_.size() - 1;
    std::vector<Band> held(layers_.size());
    std::vector<Range> wanted(layers_.size());
    for (size_t index = 0; index < last; room += bytes_held(index++, most))
      held[index] = {room, {0, 0}};
    const auto whole = [&](const Volume& volume) {
      return Band{volume.data + image * volume.strides[0] * element_size(layers_[0].dtype),
                  {0, volume.sizes[kY]}};
    };
    held[last] = whole(layers_[last].out);
    const int64_t bands = ceil_div(rows.count, most);
    for (int64_t band = 0; band < bands; ++band) {
      const int64_t done = rows.count * band / bands;
      wanted[last] = {rows.first + done, rows.count * (band + 1) / bands - done};
      for (size_t index = last; index > 0; --index)
        wanted[index - 1] =
            wanted[index].count ? rows_read(layers_[index], wanted[index]) : Range{0, 0};
      for (size_t index = 0; index <= last; ++index) {
        const Range missing = index == last
                                  ? wanted[last]
                                  : slide(held[index], wanted[index], row_bytes(layers_[index]));
        if (missing.count > 0)
          convolve_rows(layers_[index], index ? held[index - 1] : whole(layers_[0].input),
                        held[index], missing);
      }
    }
  }

  // Keeps the rows that are still wanted, and returns the others.
  static Range slide(Band& band, Range wanted, int64_t row_bytes) {
    const int64_t kept = wanted.first < band.rows.first
                             ? 0
                             : std::clamp<int64_t>(band.rows.end() - wanted.first, 0, wanted.count);
    if (kept)
      std::memmove(band.data, band.data + (wanted.first - band.rows.first) * row_bytes,
                   kept * row_bytes);
    band.rows = wanted;
    return {wanted.first + kept, wanted.count - kept};
  }

  static void convolve_rows(const Convolution& whole, const Band& input, const Band& out,
                            Range rows) {
    Convolution layer = whole;
    const Range read = rows_read(layer, rows);
    layer.input.data = input.data + (read.first - input.rows.first) * layer.input.strides[kY] *
                                        element_size(layer.dtype);
    layer.out.data = out.data + (rows.first - out.rows.first) * row_bytes(layer);
    if (char*& residual = layer.post_ops.residual.data) residual += layer.out.data - whole.out.data;
    layer.input.sizes[0] = layer.out.sizes[0] = 1;
    layer.input.sizes[kY] = read.count, layer.out.sizes[kY] = rows.count;
    Window& down = layer.windows[kY - 2];
    down.padding += read.first - rows.first * down.stride;
    convolve(layer);
  }

  const std::vector<Convolution>& layers_;
  const int64_t images_, height_;
  int threads_;
};

}  // namespace

void convolve_in_bands(const std::vector<Convolution>& layers) {
  Chain(layers).run();
}

}  // namespace myops::cpu
