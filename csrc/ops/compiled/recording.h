// All that a compiled graph does for inputs of some sizes, at fixed addresses. To replay it spares
// a small job its allocations, its views and the checks of its layers, which are a tenth of its
// time.
#pragma once

#include <map>
#include <variant>

#include "cpu/runtime/read_ahead.h"
#include "ops/compiled/series.h"

namespace myops {

using Tensors = std::vector<at::Tensor>;

// The buffers of all of a graph's recordings, of which one runs at a time.
class Arena {
 public:
  explicit Arena(size_t bytes) : bytes_(bytes) {}

  // Undefined if there is no room. Its room is free again when the tensor is dropped.
  at::Tensor empty(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type);
  bool holds(const at::Tensor& tensor) const;
  // Unless a tensor still lies in it. No recording may.
  void release();

 private:
  const size_t bytes_;
  at::Tensor memory_;               // of which only the pages that are used become resident
  std::map<size_t, size_t> taken_;  // from the start to the end
};

class Recording {
 public:
  static thread_local Recording* current;

  explicit Recording(Arena& arena) : arena_(arena) {}

  // Gives graph(inputs), for contiguous inputs. The graph must only allocate, call and loop through
  // the functions below, and the tensors that it holds itself must then stay where they are.
  Tensors record(const Tensors& inputs, c10::function_ref<Tensors(Tensors)> graph);
  bool is_whole() const { return is_whole_; }  // or else it cannot be replayed
  size_t calls() const { return calls_; }

  // If it `stays_awake`, the threads do so for all of it and read ahead, and each loop runs on one.
  Tensors replay(const Tensors& inputs, bool stays_awake);

  at::Tensor empty(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type);
  void add(Call call, bool starts_series);  // and runs it
  void add(void (*loop)(const void*), const void* arguments, size_t bytes);

 private:
  struct Loop {
    void (*run)(const void*);
    std::vector<std::max_align_t> arguments;
  };

  at::Tensor at_its_address(const at::Tensor& tensor) const;

  Arena& arena_;
  Tensors inputs_, outputs_;
  std::vector<std::variant<Loop, Series>> steps_;
  cpu::ReadAhead read_ahead_;
  size_t calls_ = 0;
  bool is_whole_ = true;
};

}  // namespace myops
