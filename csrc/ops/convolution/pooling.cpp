// max_pool2d, with and without its indices.
#include "cpu/pooling/pooling.h"

#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/convolution/geometry.h"

namespace myops::convolution {
namespace {

constexpr const char* kName = "max_pool2d";
enum Argument { kSelf, kKernel, kStride, kPadding, kDilation, kCeilMode };

// Without the sizes. Side 0 is the height.
MaxPooling::Side window_along(Arguments arguments, int side) {
  const auto read = [&](Argument place, const char* what, int64_t least) {
    const Arguments list = arguments[place].toListRef();
    MYOPS_CHECK(kName, list.size() == 1 || list.size() == 2, what,
                " must either be a single int, or a tuple of two ints");
    return checked_window_size(kName, what, list[list.size() == 1 ? 0 : side], least);
  };
  const int64_t taps = read(kKernel, "kernel_size", 1);
  const Window window{arguments[kStride].toListRef().empty() ? taps : read(kStride, "stride", 1),
                      read(kPadding, "padding", 0), read(kDilation, "dilation", 1)};
  MYOPS_CHECK(kName, window.padding <= taps / 2,
              "pad should be at most half of kernel size, but got pad=", window.padding,
              " and kernel_size=", taps);
  MYOPS_REFUSE_UNLESS(Error, kTooWide, kName, taps * window.dilation <= Window::kMostReach,
                      "a window must span at most ", Window::kMostReach, " elements");
  return {0, 0, taps, window};
}

Layout accept(Arguments arguments) {
  const at::Tensor& self = arguments[kSelf].toTensor();
  check_float(kName, self.scalar_type());
  c10::SymDimVector sizes(self.sym_sizes());
  MYOPS_CHECK(
      kName,
      (self.dim() == 3 || self.dim() == 4) &&
          std::none_of(sizes.end() - 3, sizes.end(),
                       [](const c10::SymInt& size) { return known_equal(size, 0); }),
      "Expected 3D or 4D (batch mode) tensor with optional 0 dim batch size for input, but got ",
      self.sym_sizes());
  MYOPS_REFUSE_UNLESS(Error, "an image is too large", kName,
                      !known_less(MaxPooling::kMostPixels, self.sym_size(-2) * self.sym_size(-1)),
                      "an image must have at most ", MaxPooling::kMostPixels, " pixels");
  const bool rounds_up = arguments[kCeilMode].toBool();
  for (const int side : {0, 1}) {
    const MaxPooling::Side own = window_along(arguments, side);
    const auto [stride, padding, dilation] = own.window;
    c10::SymInt& size = sizes[self.dim() - 2 + side];
    const c10::SymInt room =
        size + (2 * padding - (own.taps - 1) * dilation - 1 + (rounds_up ? stride - 1 : 0));
    MYOPS_CHECK(kName, !known_less(room, 0), "Given input size ", self.sym_sizes(),
                ", the output size is too small");
    // The last window must start before the padding at the end.
    size = (rounds_up ? (room / stride).min((size + padding - 1) / stride) : room / stride) + 1;
  }
  return layout_of(sizes, self.scalar_type(),
                   self.suggest_memory_format() == at::MemoryFormat::ChannelsLast);
}

Layouts accept_with_indices(Arguments arguments) {
  Layouts layouts(2, accept(arguments));
  layouts[1].type = at::kLong;
  return layouts;
}

void pool(Arguments arguments, Tensors results) {
  const at::Tensor &self = arguments[kSelf].toTensor(), &out = results[0];
  if (out.numel() == 0) return;
  const bool has_channels_last = self.suggest_memory_format() == at::MemoryFormat::ChannelsLast;
  const at::Tensor input = densely(has_channels_last ? self.movedim(1, -1) : self);
  MaxPooling::Side sides[2];
  for (const int side : {0, 1}) {
    sides[side] = window_along(arguments, side);
    sides[side].size = self.size(side - 2), sides[side].results = out.size(side - 2);
  }
  const int64_t channels = has_channels_last ? self.size(1) : 1;
  cpu::pool({*dtype_of(self.scalar_type()), self.numel() / channels / sides[0].size / sides[1].size,
             channels, sides[0], sides[1], input_data(input), input_data(out),
             results.size() > 1 ? results[1].mutable_data_ptr<int64_t>() : nullptr});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  const std::string parameters =
      "(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, "
      "bool ceil_mode=False)";
  define(
      library,
      routed_record(
          {.name = kName,
           .family = Family::Pooling,
           .dims = "bchw->bchw",
           .overloads = {routed_overload(
                             kName, "max_pool2d_with_indices" + parameters + " -> (Tensor, Tensor)",
                             {accept_with_indices, pool}),
                         routed_overload(
                             kName, "max_pool2d" + parameters + " -> Tensor",
                             {[](Arguments arguments) { return Layouts{accept(arguments)}; },
                              pool})},
           .validation = {.ulps = 0.5, .is_sum = false, .low = -9, .high = 9},
           .fallback = never_falls_back,
           .compiled = Compiled::ByInductor}));
}

}  // namespace myops::convolution
