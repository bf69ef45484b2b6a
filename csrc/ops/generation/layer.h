// One layer's keys and values. Sequences share pages until one of them writes.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <optional>

#include "core/pages.h"

namespace myops {

class PagedLayer {
 public:
  // With a `window`, it forgets the tokens that are that far back. If it `narrows`, it keeps
  // float32 in 16 bits.
  PagedLayer(int64_t window, bool narrows) : window_(window), narrows_(narrows) {}

  int64_t length() const { return length_; }
  int64_t begin() const { return begin_; }
  int64_t batch() const { return sequences_.size(); }
  at::ScalarType type() const { return type_; }
  const PageLayout& layout() const { return layout_; }

  // Of [batch][head][position][feature]. They count only once they are committed. A first call
  // also takes the number of tokens before each sequence's first real one, or none.
  void write(const at::Tensor& keys, const at::Tensor& values, at::IntArrayRef padding);
  void commit();
  void roll_back() { end_ = length_; }

  // With what has been written. It is valid until the next change.
  Pages pages();
  int64_t end() const { return end_; }

  // `to` is for the positions from `first` on, and keeps its values where none are held.
  void read(const at::Tensor& to, int64_t first, bool are_values);

  void start_at(int64_t position) { begin_ = length_ = end_ = position; }
  // Whether it forgets only when it is cropped, so that a step can be taken back.
  void wait_for_crops(bool waits) { waits_for_crops_ = waits; }
  void check_crop(int64_t tokens) const;
  void crop(int64_t tokens);
  void select(at::IntArrayRef sequences);

 private:
  struct Sequence {
    std::vector<std::shared_ptr<char>> owners;
    std::vector<char*> pages;
    int64_t shift = 0;
  };

  void make_writable(Sequence& sequence, int64_t end) const;
  void forget_before_window();

  int64_t window_;
  bool narrows_, waits_for_crops_ = false;
  at::ScalarType type_ = at::ScalarType::Undefined;
  PageLayout layout_{};
  std::vector<Sequence> sequences_;
  std::vector<PagedSequence> views_;
  int64_t begin_ = 0, length_ = 0, end_ = 0;
};

}  // namespace myops
