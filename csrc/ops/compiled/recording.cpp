#include "ops/compiled/recording.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/from_blob.h>
#include <c10/util/ScopeExit.h>

#include "core/arithmetic.h"
#include "cpu/runtime/parallel.h"
#include "ops/common/allocation.h"

namespace myops {
namespace {

// Both are dense, with the same strides.
const at::Tensor& copy_bytes(const at::Tensor& to, const at::Tensor& from) {
  if (to.numel()) std::memcpy(to.mutable_data_ptr(), from.const_data_ptr(), to.nbytes());
  return to;
}

at::Tensor copy_of(const at::Tensor& dense) {
  return copy_bytes(allocate(dense.sizes(), dense.strides(), dense.scalar_type(), at::kCPU), dense);
}

}  // namespace

at::Tensor Arena::empty(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type) {
  constexpr int64_t kAlignment = 64;  // as from torch's allocator
  const size_t needed = at::detail::computeStorageNbytes(sizes, strides, c10::elementSize(type));
  const size_t bytes = round_up(std::clamp<size_t>(needed, 1, bytes_ + 1), kAlignment);
  size_t start = 0;
  for (auto block = taken_.begin(); block != taken_.end() && block->first < start + bytes; ++block)
    start = block->second;
  if (start + bytes > bytes_) return {};
  if (!memory_.defined())
    memory_ = allocate(at::IntArrayRef{static_cast<int64_t>(bytes_)}, {}, at::kByte, at::kCPU);
  taken_[start] = start + bytes;
  return at::from_blob(
      memory_.mutable_data_ptr<uint8_t>() + start, sizes, strides,
      [this, start](void*) { taken_.erase(start); }, at::dtype(type).device(at::kCPU));
}

bool Arena::holds(const at::Tensor& tensor) const {
  const auto address = [](const void* data) { return reinterpret_cast<uintptr_t>(data); };
  return memory_.defined() &&
         address(tensor.storage().data()) - address(memory_.const_data_ptr()) < bytes_;
}

void Arena::release() {
  if (taken_.empty()) memory_.reset();
}

thread_local Recording* Recording::current = nullptr;

// A tensor that does not keep later ones from its room.
at::Tensor Recording::at_its_address(const at::Tensor& tensor) const {
  if (!arena_.holds(tensor)) return tensor;
  return at::for_blob(const_cast<void*>(tensor.storage().data()), tensor.sizes())
      .strides(tensor.strides())
      .storage_offset(tensor.storage_offset())
      .options(tensor.options())
      .make_tensor();
}

at::Tensor Recording::empty(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type) {
  if (at::Tensor placed = arena_.empty(sizes, strides, type); placed.defined()) return placed;
  is_whole_ = false;
  return allocate(sizes, strides, type, at::kCPU);
}

void Recording::add(Call call, bool starts_series) {
  run_call(call, /*repeats=*/false);
  if (!is_whole_) return;
  for (c10::IValue& argument : call.arguments) {
    if (argument.isTensor()) argument = at_its_address(argument.toTensor());
    if (!argument.isList()) continue;
    const c10::impl::GenericList list = argument.toList();
    for (size_t i = 0; i < list.size(); ++i) {
      if (list.get(i).isTensor()) list.set(i, at_its_address(list.get(i).toTensor()));
    }
  }
  call.out = at_its_address(call.out);
  if (starts_series) steps_.emplace_back(Series());
  std::get<Series>(steps_.back()).add(std::move(call));
  ++calls_;
}

void Recording::add(void (*loop)(const void*), const void* arguments, size_t bytes) {
  std::vector<std::max_align_t> copy(ceil_div(bytes, sizeof(std::max_align_t)));
  std::memcpy(copy.data(), arguments, bytes);
  steps_.emplace_back(Loop{loop, std::move(copy)});
  ++calls_;
}

Tensors Recording::record(const Tensors& inputs, c10::function_ref<Tensors(Tensors)> graph) {
  Tensors placed;
  for (const at::Tensor& input : inputs) {
    placed.push_back(copy_bytes(empty(input.sizes(), input.strides(), input.scalar_type()), input));
    inputs_.push_back(at_its_address(placed.back()));
  }
  current = this;
  const auto stops = c10::make_scope_exit([] { current = nullptr; });
  Tensors outputs = graph(std::move(placed));
  for (at::Tensor& output : outputs) {
    // Any other is a copy that no step has made.
    is_whole_ &= arena_.holds(output) && output.is_non_overlapping_and_dense();
    outputs_.push_back(at_its_address(output));
    if (arena_.holds(output)) output = output.clone();
  }
  return outputs;
}

Tensors Recording::replay(const Tensors& inputs, bool stays_awake) {
  for (size_t i = 0; i < inputs.size(); ++i) copy_bytes(inputs_[i], inputs[i]);
  const auto run = [&] {
    for (auto& step : steps_) {
      if (const Loop* const loop = std::get_if<Loop>(&step))
        loop->run(loop->arguments.data());
      else
        std::get<Series>(step).run(/*repeats=*/true);
    }
  };
  stays_awake ? cpu::with_threads_awake(run, &read_ahead_) : run();
  Tensors outputs(outputs_.size());
  std::ranges::transform(outputs_, outputs.begin(), copy_of);
  return outputs;
}

}  // namespace myops
