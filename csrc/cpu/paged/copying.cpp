// The drivers that write a paged cache and read it.
#include "cpu/paged/kernels.h"
#include "cpu/paged/paged.h"
#include "cpu/runtime/parallel.h"

namespace myops::cpu {
namespace {

// Calls body(page, slot in it, part) for each head of each page that these rows touch. `part` gives
// the piece of any rows with the same positions.
template <class Body>
void each_page(const Pages& pages, const PlainRows& rows, const Body& body) {
  constexpr int64_t kElementsPerThread = 32 << 10;  // repays waking one
  const PageLayout& layout = pages.layout;
  const int64_t begin = larger(rows.first, pages.begin),
                end = smaller(rows.first + rows.count, pages.end);
  if (begin >= end) return;
  const int64_t most = ceil_div(end - begin - 1, kPageKeys) + 1;
  // Even one key touches a whole panel.
  const double elements = static_cast<double>(pages.batch) * (end - begin + kPanelKeys) *
                          layout.heads * (layout.key_size + layout.value_size);
  parallel_tasks(
      pages.batch * most, threads_for(elements, kElementsPerThread), [&](int64_t task, int) {
        const PagedSequence& sequence = pages.sequences[task / most];
        const int64_t page = (begin + sequence.shift) / kPageKeys + task % most,
                      start = page * kPageKeys - sequence.shift, first = larger(begin, start),
                      count = smaller(end, start + kPageKeys) - first;
        for (int64_t head = 0; count > 0 && head < layout.heads; ++head) {
          body(sequence.pages[page] + head * layout.head_bytes(), first - start,
               [&](PlainRows part) {
                 part.rows.data = part.rows.row(task / most, head, first - part.first);
                 part.first = first, part.count = count;
                 return part;
               });
        }
      });
}

}  // namespace

void write_pages(const Pages& to, const PlainRows& keys, const PlainRows& values) {
  const auto write = MYOPS_FOR_THIS_CPU(paged_kernels)().write;
  each_page(to, keys, [&](char* page, int slot, const auto& part) {
    write(page, to.layout, false, slot, part(keys));
    write(page, to.layout, true, slot, part(values));
  });
}

void read_pages(const PlainRows& to, const Pages& from, bool are_values) {
  const auto read = MYOPS_FOR_THIS_CPU(paged_kernels)().read;
  each_page(from, to, [&](const char* page, int slot, const auto& part) {
    read(page, from.layout, are_values, slot, part(to));
  });
}

}  // namespace myops::cpu
