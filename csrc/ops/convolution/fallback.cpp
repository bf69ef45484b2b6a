#include "ops/convolution/fallback.h"

#include <ATen/Context.h>

#include "cpu/ukernels/order.h"

namespace myops::convolution {
namespace {

using c10::SymInt;

constexpr Reason kFasterForShape = "ATen is faster for this shape on this processor";

// A convolution, or the one that gives its input's gradient. The sizes are rough, and the call may
// still be invalid.
struct Pass {
  SymInt channels, filters;  // of a group
  SymInt groups, taps = 1, last_taps;
  SymInt pixels;  // the fewer of the input's and the result's, in all images
  int64_t dims;
  bool is_transposed, has_channels_last;
  bool is_strided = false;
  bool ends_in_3x3 = dims > 1;          // without a stride or a dilation there
  bool has_taps_beyond_pixels = false;  // along some dimension, twice as many
  bool is_mostly_padding = false;       // which oneDNN skips

  Pass(const at::Tensor& input, const at::Tensor& weight, Arguments geometry)
      : groups(geometry[5].toSymInt()),
        last_taps(weight.sym_size(-1)),
        pixels(input.sym_size(0)),
        dims(weight.dim() - 2),
        is_transposed(geometry[3].toBool()),
        has_channels_last(input.suggest_memory_format() != at::MemoryFormat::Contiguous ||
                          weight.suggest_memory_format() != at::MemoryFormat::Contiguous) {
    filters = weight.sym_size(0) / groups.max(1), channels = weight.sym_size(1);
    if (is_transposed) std::swap(channels, filters);
    for (int64_t dim = 0; dim < dims; ++dim) {
      const auto read = [&](int place, int64_t least = 1) {
        const Arguments list = geometry[place].toListRef();
        return list.empty() ? SymInt(least) : list[dim % list.size()].toSymInt().max(least);
      };
      const SymInt size = input.sym_size(2 + dim), own = weight.sym_size(2 + dim);
      const SymInt fewer =
          is_transposed ? size
                        : (size + 2 * read(1, 0) - (own - 1) * read(2) - 1).max(0) / read(0) + 1;
      taps *= own, pixels *= fewer;
      has_taps_beyond_pixels |= !known_less(own, 2 * fewer * read(0));
      ends_in_3x3 &= dim < dims - 2 || (known_equal(own, 3) && known_equal(read(0) * read(2), 1));
      is_strided |= known_less(1, read(0));
      is_mostly_padding |= known_less(1, read(2)) && known_less(size, 2 * (own - 1) * read(2));
    }
  }

  Pass reversed() const {
    Pass other = *this;
    std::swap(other.channels, other.filters);
    other.is_transposed = !is_transposed;
    return other;
  }

  bool is_depthwise() const { return known_equal(channels, 1) && known_equal(filters, 1); }
};

std::optional<Pass> pass_of(Arguments arguments) {
  const bool is_backward = arguments.back().isList();
  const at::Tensor &input = arguments[is_backward].toTensor(),
                   &weight = arguments[is_backward + 1].toTensor();
  if (weight.dim() < 3 || input.dim() != weight.dim()) return {};
  return Pass(input, weight, arguments.slice(is_backward + 3));
}

bool uses_matrix_instructions(at::ScalarType type, const Processor& processor) {
  if (type == at::kHalf) return processor.has_float16();
  if (type == at::kBFloat16) return processor.has_amx() || processor.has_bfloat16();
  // The user may have traded float32's precision for that hardware.
  return type == at::kFloat && processor.can_narrow_float32() &&
         at::globalContext().float32Precision(at::Float32Backend::MKLDNN, at::Float32Op::CONV) ==
             at::Float32Precision::BF16;
}

bool has_narrow_groups(const Pass& pass) {
  return known_less(1, pass.groups) && !pass.is_depthwise() && known_less(pass.filters, 64);
}

// These have no kernel of their own, or one that takes several chains.
bool is_unusual_depthwise(const Pass& pass) {
  return pass.is_depthwise() &&
         (pass.dims == 3 ||
          known_less(kRunLength, pass.has_channels_last ? pass.last_taps : pass.taps));
}

bool suits_winograd(const Pass& pass) {
  return pass.ends_in_3x3 && !known_less(pass.channels, 16) && !known_less(pass.filters, 16);
}

// oneDNN's direct kernels run at the processor's peak once they have started, unless they must
// reorder the images or leave lanes idle. Ours then stay up to a tenth behind.
bool is_onednn_faster(const Pass& pass, const Processor&) {
  if (pass.is_depthwise()) return is_unusual_depthwise(pass);
  if (pass.is_mostly_padding) return true;
  // A transposed weight is gathered element by element, which takes some pixels to repay.
  if (!pass.has_channels_last)
    return pass.is_transposed && !known_equal(pass.taps, 1) && !suits_winograd(pass) &&
           (pass.has_taps_beyond_pixels || known_less(pass.pixels, 128));
  if (known_equal(pass.taps, 1))
    return known_less(16 << 10, pass.pixels) &&
           (known_less(pass.channels, 32) || known_less(pass.filters, 32));
  const bool has_few_filters =
      known_less(pass.filters, 16) && !(pass.is_strided && known_less(1, pass.groups));
  return known_less(1024, pass.pixels) && !has_few_filters && !suits_winograd(pass);
}

// A weight's gradient unfolds the input, which costs about as much as six filters.
bool is_onednn_faster_for_weight(const Pass& pass) {
  const auto is_thin = [](const SymInt& count) {
    return known_less(7, count) && known_less(count, 64);
  };
  return has_narrow_groups(pass) ||
         (!pass.is_depthwise() && pass.has_channels_last && known_less(256, pass.pixels) &&
          (is_thin(pass.channels) || is_thin(pass.filters)));
}

// With fewer filters, rounding each window takes most of what the integers gain.
bool repays_int16(const Pass& pass) {
  return known_equal(pass.groups, 1) && known_less(127, pass.filters) &&
         known_less(255, pass.channels * pass.taps) && known_less(127, pass.pixels) &&
         !pass.is_mostly_padding && !(pass.is_transposed && pass.is_strided);
}

// Without oneDNN, ATen calls MKL for each image and group. A transposed pass is then one product
// with a column for each tap of each filter.
bool is_mkl_faster(const Pass& pass, const Processor& processor) {
  if (!processor.has_mkl || known_less(1, pass.groups)) return false;
  if (known_equal(pass.taps, 1)) return processor.mkl_is_tuned && !pass.is_strided;
  return pass.is_transposed && (known_less(pass.filters, 32) || known_less(pass.pixels, 128) ||
                                pass.has_taps_beyond_pixels);
}

}  // namespace

Reason may_kill_aten(Arguments arguments) {
  const std::optional<Pass> pass = arguments.back().isList() ? pass_of(arguments) : std::nullopt;
  const bool may = pass && pass->has_channels_last && pass->is_strided &&
                   known_equal(pass->taps, 1) &&
                   known_less(pass->is_transposed ? pass->filters : pass->channels, 16);
  return may ? "this gradient may kill the process in ATen" : nullptr;
}

Reason for_faster_convolution(const CpuCall& call) {
  const Processor& processor = call.processor;
  const bool has_onednn = at::hasMKLDNN() && at::globalContext().userEnabledMkldnn();
  const std::optional<Pass> given = pass_of(call.arguments);
  if (!given || may_kill_aten(call.arguments)) return nullptr;
  const Pass& pass = *given;
  const Arguments wanted =
      call.arguments.back().isList() ? call.arguments.back().toListRef() : Arguments();
  const auto if_either_pass = [&](auto loses) -> Reason {
    const bool finds_input_gradient = !wanted.empty() && wanted[0].toBool();
    return loses(pass, processor) || (finds_input_gradient && loses(pass.reversed(), processor))
               ? kFasterForShape
               : nullptr;
  };
  if (call.type == at::kDouble || (call.type == at::kFloat && !has_onednn))
    return if_either_pass(is_mkl_faster);
  if (!has_onednn) return nullptr;
  if (uses_matrix_instructions(call.type, processor) &&
      (!pass.is_depthwise() || is_unusual_depthwise(pass)))
    return "ATen has matrix instructions for this dtype";
  // With AVX-512, oneDNN emulates bfloat16 at a third of its speed in float32.
  if (call.type == at::kBFloat16 && processor.uses(cpu::kAvx512)) {
    return if_either_pass([](const Pass& own, const Processor&) {
      return own.has_channels_last && is_unusual_depthwise(own);
    });
  }
  if (call.type != at::kFloat) return nullptr;
  if (!processor.uses(cpu::kAvx2)) return "not measured against ATen on this processor";
  if (wanted.size() > 1 && wanted[1].toBool() && is_onednn_faster_for_weight(pass))
    return kFasterForShape;
  if (!call.allows_int16 || !processor.gains_from_int16()) return if_either_pass(is_onednn_faster);
  return if_either_pass([](const Pass& each, const Processor& used) {
    return is_onednn_faster(each, used) && !repays_int16(each);
  });
}

}  // namespace myops::convolution
