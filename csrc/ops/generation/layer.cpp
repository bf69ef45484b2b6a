#include "ops/generation/layer.h"

#include <c10/core/impl/alloc_cpu.h>

#include "cpu/paged/paged.h"
#include "ops/attention/job.h"

namespace myops {
namespace {

PlainRows rows_of(const at::Tensor& tensor, int64_t first) {
  return {*dtype_of(tensor.scalar_type()), attention::heads_of(tensor), first, tensor.size(2)};
}

}  // namespace

void PagedLayer::make_writable(Sequence& sequence, int64_t end) const {
  const int64_t count = ceil_div(end + sequence.shift, kPageKeys),
                bytes = layout_.heads * layout_.head_bytes();
  sequence.owners.resize(count), sequence.pages.resize(count);
  for (int64_t i = (length_ + sequence.shift) / kPageKeys; i < count; ++i) {
    if (sequence.owners[i].use_count() == 1) continue;
    std::shared_ptr<char> page(static_cast<char*>(c10::alloc_cpu(bytes)), c10::free_cpu);
    // Kernels compute on the unused lanes too, and stray subnormals would slow them.
    if (sequence.pages[i])
      std::memcpy(page.get(), sequence.pages[i], bytes);
    else
      std::memset(page.get(), 0, bytes);
    sequence.pages[i] = page.get(), sequence.owners[i] = std::move(page);
  }
}

void PagedLayer::write(const at::Tensor& keys, const at::Tensor& values, at::IntArrayRef padding) {
  const at::ScalarType type = keys.scalar_type();
  const int64_t batch = keys.size(0), end = length_ + keys.size(2);
  if (length_ == begin_) {
    const bool is_scaled = narrows_ && type == at::kFloat;
    type_ = type;
    layout_ = {is_scaled ? DType::Half : *dtype_of(type), is_scaled, keys.size(1), keys.size(3),
               values.size(3)};
    sequences_.assign(batch, {});
    for (int64_t i = 0; std::ssize(padding) == batch && i < batch; ++i)
      sequences_[i].shift = -static_cast<uint64_t>(padding[i]) % kSegmentKeys;
  }
  TORCH_CHECK(type == type_ && batch == this->batch() && keys.size(1) == layout_.heads &&
                  keys.size(3) == layout_.key_size && values.size(3) == layout_.value_size,
              "keys of size ", keys.sizes(), " do not fit a cache with ", this->batch(),
              " sequences and ", layout_.heads, " heads of size ", layout_.key_size);
  for (Sequence& sequence : sequences_) make_writable(sequence, end);
  end_ = end;
  const at::Tensor key_rows = attention::with_contiguous_rows(keys),
                   value_rows = attention::with_contiguous_rows(values);
  cpu::write_pages(pages(), rows_of(key_rows, length_), rows_of(value_rows, length_));
}

void PagedLayer::commit() {
  length_ = end_;
  if (!waits_for_crops_) forget_before_window();
}

void PagedLayer::forget_before_window() {
  const int64_t begin = window_ ? larger(begin_, length_ - window_) : begin_;
  for (Sequence& sequence : sequences_) {
    for (int64_t i = (begin_ + sequence.shift) / kPageKeys;
         i < (begin + sequence.shift) / kPageKeys; ++i)
      sequence.owners[i] = nullptr, sequence.pages[i] = nullptr;
  }
  begin_ = begin;
}

Pages PagedLayer::pages() {
  views_.clear();
  for (const Sequence& sequence : sequences_)
    views_.push_back({sequence.pages.data(), sequence.shift});
  return {layout_, views_.data(), batch(), begin_, end_};
}

void PagedLayer::read(const at::Tensor& to, int64_t first, bool are_values) {
  cpu::read_pages(rows_of(to, first), pages(), are_values);
}

void PagedLayer::check_crop(int64_t tokens) const {
  TORCH_CHECK(tokens == 0 || begin_ == 0 || length_ - tokens - begin_ >= larger(window_ - 1, 1),
              "myops: this cache cannot be cropped, since it has dropped the tokens before its "
              "sliding window");
}

void PagedLayer::crop(int64_t tokens) {
  end_ = length_ = larger(length_ - tokens, 0);
  forget_before_window();
}

void PagedLayer::select(at::IntArrayRef chosen) {
  if (length_ == begin_) return;
  std::vector<Sequence> selected;
  selected.reserve(chosen.size());
  for (const int64_t index : chosen) selected.push_back(sequences_[index]);
  sequences_ = std::move(selected);
}

}  // namespace myops
