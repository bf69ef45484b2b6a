// For the compile backend. Their results have the channels last.
// folded_convolution: activation(convolution * scale + bias + residual), or with the residual last.
// Its input may come in two parts, or be multiplied by a gate for each image and channel.
// chained_convolutions: several of those in a row, which pass their results on in bands.
#include <ATen/OpMathType.h>

#include "cpu/conv/convolution.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/memory.h"
#include "ops/packed/convolution.h"

namespace myops::convolution {
namespace {

using at::Tensor;
using Stack = std::vector<c10::IValue>;

constexpr const char* kName = kPackedName;

enum Argument { kScale = kResidual + 1, kAddsLast, kEndPadding, kMayLosePrecision, kJoined, kGate };

// It refers to its arguments.
struct Folded {
  Folded(Arguments arguments, const Tensor& input)
      : arguments(arguments), call(arguments, input, {}, arguments[kEndPadding].toListRef()) {
    const at::ScalarType type = at::toOpMathType(input.scalar_type());
    for (const Tensor& vector : {tensor_in(arguments[kBias]), tensor_in(arguments[kScale])}) {
      MYOPS_CHECK(
          kName,
          !vector.defined() ||
              (vector.scalar_type() == type && expect_equal(vector.sym_sizes(), call.sizes[1])),
          "a folded scale or bias must be a vector of ", call.sizes[1], " values of ", type);
    }
    layout = layout_of(call.sizes, input.scalar_type(), /*has_channels_last=*/true);
  }

  // `held` keeps what the job refers to. Only the last layer has an `out`.
  Convolution job(const Volume& input, const Tensor& out, std::vector<Tensor>& held) const {
    const Tensor scale = densely(tensor_in(arguments[kScale])),
                 bias = densely(tensor_in(arguments[kBias])),
                 residual = laid_out_like(out, tensor_in(arguments[kResidual]));
    held.insert(held.end(), {scale, bias, residual});
    Volume result = volume_of(c10::asIntArrayRefUnchecked(layout.sizes),
                              c10::asIntArrayRefUnchecked(layout.strides));
    if (out.defined()) result.data = input_data(out);
    Convolution job = call.job(input, result, scale, bias, residual);
    if (!arguments[kAddsLast].toBool()) job.post_ops.residual_op = ResidualOp::AddBeforeActivation;
    job.may_lose_precision |= arguments[kMayLosePrecision].toBool();
    return job;
  }

  Arguments arguments;
  PackedCall call;
  Layout layout;
};

// On Meta, with the channels of both.
Tensor with_joined(const Tensor& input, const Tensor& joined, Arguments arguments) {
  MYOPS_CHECK(kName,
              input.dim() == 4 && joined.dim() == 4 && !arguments[kTransposed].toBool() &&
                  arguments[kGroups].toSymInt() == 1,
              "only one group in two dimensions can have its input in two parts");
  c10::SymDimVector sizes(input.sym_sizes());
  sizes[1] = joined.sym_size(1);
  MYOPS_CHECK(
      kName, joined.scalar_type() == input.scalar_type() && expect_equal(joined.sym_sizes(), sizes),
      "the two parts of the input must differ only in their channels");
  sizes[1] += input.sym_size(1);
  return allocate(c10::SymIntArrayRef(sizes), {}, input.scalar_type(), at::kMeta);
}

// The input is the first that is held.
void apply_gate(Convolution& job, const Tensor& gate, std::vector<Tensor>& held) {
  const Tensor input = held[0];
  if (cpu::can_apply_gate(job) && gate.numel() == input.size(0) * input.size(1)) {
    job.gate = reinterpret_cast<const float*>(input_data(held.emplace_back(densely(gate))));
    return;
  }
  const Tensor& gated = held.emplace_back(allocate_like(input));
  MapJob(gated, job.dtype)
      .read(input, job.dtype)
      .read(gate, job.dtype)
      .run(Function::Mul, computed(job.dtype), job.dtype);
  job.input = volume_of(gated);
}

auto accept_folded(Arguments arguments) {
  check_tensors(kName, arguments);
  const Tensor &input = arguments[kInput].toTensor(), joined = tensor_in(arguments[kJoined]);
  MYOPS_CHECK(kName, !joined.defined() || arguments[kGate].isNone(),
              "an input in two parts has no gate");
  if (!arguments[kGate].isNone() && input.dim() > 2) {
    c10::SymDimVector sizes(input.dim(), 1);
    sizes[0] = input.sym_size(0), sizes[1] = input.sym_size(1);
    checked_addend(kName, "gate", arguments[kGate], input, sizes);
  }
  return [=, &input,
          layer = Folded(arguments, joined.defined() ? with_joined(input, joined, arguments)
                                                     : input)](const Tensor& planned) {
    Tensor out = allocate(layer.layout, input.device(), planned);
    if (out.is_meta() || out.numel() == 0) return out;
    std::vector<Tensor> held{without_view_bits(input)};
    Convolution job = layer.job(volume_of(held[0]), out, held);
    if (!arguments[kJoined].isNone()) {
      job.joined = volume_of(held.emplace_back(without_view_bits(arguments[kJoined].toTensor())));
      job.input.sizes[1] += job.joined.sizes[1];
    }
    if (!arguments[kGate].isNone()) apply_gate(job, arguments[kGate].toTensor(), held);
    cpu::convolve(job);
    return out;
  };
}

enum ChainArgument {
  kWeights = 1,
  kBiases,
  kScales,
  kGeometries,
  kActivations,
  kLastResidual,
  kLastAddsLast
};

// A layer's weight size, stride, padding, dilation, padding at the end, and groups.
constexpr size_t kGeometryValues = 4 + 4 * 2 + 1;

// As folded_convolution takes them, with the chain's input.
Stack arguments_of_layer(Arguments chain, size_t index, bool is_last) {
  const auto own = [&](ChainArgument place) { return chain[place].toListRef()[index]; };
  Arguments geometry = chain[kGeometries].toListRef().slice(index * kGeometryValues);
  const auto next = [&](size_t count) {
    c10::impl::GenericList list(c10::AnyType::get());
    for (const c10::IValue& value : std::exchange(geometry, geometry.slice(count)).slice(0, count))
      list.push_back(value);
    return list;
  };
  Stack layer(kJoined + 1);
  layer[kInput] = chain[kInput], layer[kWeight] = own(kWeights), layer[kBias] = own(kBiases),
  layer[kScale] = own(kScales);
  layer[kActivation] = own(kActivations), layer[kWeightSize] = next(4);
  for (const int place : {+kStride, +kPadding, +kDilation, +kEndPadding}) layer[place] = next(2);
  layer[kGroups] = geometry[0], layer[kOutputPadding] = c10::List<int64_t>{0};
  layer[kTransposed] = layer[kMayLosePrecision] = false, layer[kAddsLast] = chain[kLastAddsLast];
  if (is_last) layer[kResidual] = chain[kLastResidual];
  return layer;
}

auto accept_chain(Arguments arguments) {
  check_tensors(kName, arguments);
  const size_t count = arguments[kWeights].toListRef().size();
  for (const ChainArgument place : {kBiases, kScales, kGeometries, kActivations}) {
    MYOPS_CHECK(kName,
                count > 0 && arguments[place].toListRef().size() ==
                                 count * (place == kGeometries ? kGeometryValues : 1),
                "the lists of a chain must describe the same layers");
  }
  const Tensor& input = arguments[kInput].toTensor();
  const auto stacks = std::make_shared<std::vector<Stack>>(count);
  std::vector<Folded> layers;
  for (size_t index = 0; index < count; ++index) {
    (*stacks)[index] = arguments_of_layer(arguments, index, index + 1 == count);
    layers.emplace_back((*stacks)[index],
                        index ? allocate(layers.back().layout, at::kMeta) : input);
    const PackedCall& call = layers.back().call;
    MYOPS_CHECK(kName,
                known_less(std::max(call.geometry.windows[1].padding, call.geometry.end_padding[1]),
                           call.weight_size[2]),
                "in a chain, the padding must be smaller than the kernel");
  }
  return [&input, stacks, layers = std::move(layers)](const Tensor& planned) {
    Tensor out = allocate(layers.back().layout, input.device(), planned);
    if (out.is_meta() || out.numel() == 0) return out;
    std::vector<Tensor> held{without_view_bits(input)};
    std::vector<Convolution> jobs;
    for (const Folded& layer : layers) {
      jobs.push_back(layer.job(jobs.empty() ? volume_of(held[0]) : jobs.back().out,
                               &layer == &layers.back() ? out : Tensor(), held));
    }
    cpu::convolve_in_bands(jobs);
    return out;
  };
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  define(
      library,
      fused_record(
          kName,
          {c10::str(
               "folded_convolution(", kPackedArguments,
               ", Tensor? scale=None, bool adds_last=False, int[] end_padding=[], "
               "bool may_lose_precision=False, Tensor? joined=None, Tensor? gate=None) -> Tensor"),
           in_two_steps(accept_folded)}));
  define(library, fused_record(kName, {"chained_convolutions(Tensor input, Tensor[] weights, "
                                       "Tensor?[] biases, Tensor?[] scales, "
                                       "int[] geometries, str[] activations, Tensor? "
                                       "residual=None, bool adds_last=False) -> Tensor",
                                       in_two_steps(accept_chain)}));
}

}  // namespace myops::convolution
