// The result of a step that also quantizes for its readers, the next layers' weights. It is one
// vector, so that compiled code can plan its buffer. For each reader it has a cache line that
// describes the quantized rows, and room for them. Then come the results themselves. The next layer
// takes all of it, beside a view of its input.
#pragma once

#include "core/quantized_rows.h"
#include "ops/common/memory.h"
#include "ops/packed/weight.h"
#include "ops/record/routed.h"

namespace myops {

struct HandOver {
  static constexpr int64_t kHeaderBytes = 64;

  struct Header {
    QuantizedRows rows;
    bool is_last;
  };

  c10::SymInt rows;
  int64_t length;
  at::ScalarType type;

  // For a result or an input of these sizes.
  HandOver(c10::SymIntArrayRef sizes, at::ScalarType type)
      : rows(c10::multiply_integers(sizes.slice(0, sizes.size() - 1))),
        length(sizes.back().guard_int(__FILE__, __LINE__)),
        type(type) {}

  c10::SymInt room() const {
    const int64_t size = c10::elementSize(type);
    return kHeaderBytes / size + rows * (QuantizedRows::row_bytes(length) / size);
  }

  Layout layout(int readers, int results = 1) const {
    return {{room() * readers + rows * (length * results)}, {}, type};
  }

  // Counted from the end.
  char* result(const at::Tensor& vector, int place = 0) const {
    return static_cast<char*>(vector.mutable_data_ptr()) + vector.nbytes() -
           (place + 1) * rows.as_int_unchecked() * length * vector.itemsize();
  }

  // Rows that an earlier reader has are not made again.
  QuantizedInputs claim(const at::Tensor& vector, QuantizedInputs wanted, int readers) const {
    char* data = static_cast<char*>(vector.mutable_data_ptr());
    for (int i = 0; i < readers; ++i, data += room().as_int_unchecked() * vector.itemsize()) {
      const bool is_repeated = std::any_of(&wanted[0], &wanted[i], [&](const QuantizedRows& other) {
        return other.format == wanted[i].format && other.balance == wanted[i].balance;
      });
      const Header header{is_repeated ? QuantizedRows{} : wanted[i], i + 1 == readers};
      std::memcpy(data, &header, sizeof header);
    }
    return held_by(vector);
  }

  void check(const char* name, const at::Tensor& vector) const {
    check_allocated(name, vector);
    MYOPS_CHECK(
        name,
        vector.is_meta() || (vector.is_cpu() && vector.dim() == 1 && vector.is_contiguous() &&
                             vector.scalar_type() == type && room() <= vector.numel()),
        "`quantized` is no result of the step that made the input");
  }

  QuantizedInputs held_by(const at::Tensor& vector) const {
    const int64_t step = room().as_int_unchecked();
    QuantizedInputs found;
    for (int64_t i = 0; i < kMostReaders && (i + 1) * step <= vector.numel(); ++i) {
      char* const data = input_data(vector) + i * step * vector.itemsize();
      Header header;
      std::memcpy(&header, data, sizeof header);
      if (header.rows.format != Format::Floats)
        found[i] = header.rows, found[i].data = data + kHeaderBytes;
      if (header.is_last) break;
    }
    return found;
  }
};

// Without data. The format is Floats if there is no reader, or none that takes quantized rows of
// this length and dtype.
inline QuantizedRows wanted_by(const char* name, const c10::IValue& reader,
                               const HandOver& result) {
  if (reader.isNone() || reader.toTensor().is_meta() || result.type == at::kDouble) return {};
  check_same_device(name, at::kCPU, reader.toTensor());
  const Weight weight = checked_header(name, reader.toTensor());
  // Rounding to 16 bits is too cheap to hand over.
  if (weight.nr == 1 || weight.format == Format::Int16 || weight.k != result.length) return {};
  return {nullptr, weight.format, weight.balance};
}

}  // namespace myops
