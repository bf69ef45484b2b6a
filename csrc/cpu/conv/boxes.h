// How the direct algorithms cut their result: into boxes of lines by columns, and by filters.
#pragma once

#include "cpu/gemm/partition.h"

namespace myops::cpu {

// Lines run through all images.
struct Box {
  Range lines, cols;

  int64_t size() const { return lines.count * cols.count; }

  // Calls body(lines done, image, its lines) for each image of `height` lines.
  template <class Body>
  void each_image(int64_t height, Body body) const {
    for (int64_t done = 0, count; done < lines.count; done += count) {
      const int64_t line = lines.first + done;
      count = smaller(height - line % height, lines.count - done);
      body(done, line / height, Range{line % height, count});
    }
  }
};

class Boxes {
 public:
  struct Shape {
    int64_t lines, cols, panels;  // of the whole result
    int64_t most_cols, most_size, most_panels;
    // What one more task costs for each of a box's elements and for each panel, beside 1 for the
    // product of both.
    double input_cost, weight_cost;
  };

  Boxes(const Shape& shape, int threads)
      : threads_(threads),
        cols_{shape.cols, 1, shape.cols, ceil_div(shape.cols, shape.most_cols), 0},
        lines_{shape.lines * cols_.most(), cols_.most(), shape.lines,
               ceil_div(shape.lines, larger(shape.most_size / cols_.most(), 1)), shape.input_cost},
        panels_{shape.panels, 1, shape.panels, ceil_div(shape.panels, shape.most_panels),
                shape.weight_cost} {
    if (shape.lines > 1) {
      partition(threads, cols_.parts, lines_, panels_);
      if (lines_.parts == shape.lines)
        cols_.parts = larger(cols_.parts, smaller(threads / (lines_.parts * panels_.parts),
                                                  shape.cols / kLeastCols));
    } else {
      cols_.cost = shape.input_cost, partition(threads, 1, cols_, panels_);
    }
  }

  int64_t count() const { return lines_.parts * cols_.parts; }
  int64_t tasks() const { return count() * panels_.parts; }
  int workers() const { return smaller(threads_, tasks()); }
  // That each need the same weights.
  int64_t workers_per_panel() const { return ceil_div(workers(), panels_.parts); }
  int64_t most_cols() const { return cols_.most(); }
  int64_t most_lines() const { return ceil_div(lines_.units, lines_.parts); }
  int64_t most_size() const { return most_lines() * most_cols(); }
  int64_t most_panels() const { return panels_.most(); }
  // Whose lines one box may have.
  int64_t most_images(int64_t height) const { return ceil_div(most_lines() - 1, height) + 1; }

  // Calls body(box, the next or an empty one, panels, worker). Each worker takes one series of
  // tasks, so that it can keep their weights, fetch ahead, and find what it wrote for the last
  // layer.
  template <class Body>
  void each(const Body& body) const {
    const int64_t series = smaller(tasks(), threads_);
    parallel_tasks(series, threads_, [&](int64_t index, int worker) {
      const int64_t end = tasks() * (index + 1) / series;
      for (int64_t task = tasks() * index / series; task < end; ++task)
        body(at(task), task + 1 < end ? at(task + 1) : Box{}, panels_.share(task / count()),
             worker);
    });
  }

 private:
  static constexpr int64_t kLeastCols = 4;  // of a line that is cut for the threads alone

  Box at(int64_t task) const {
    return {lines_.share(task % count() / cols_.parts), cols_.share(task % cols_.parts)};
  }

  const int threads_;
  Axis cols_, lines_, panels_;
};

}  // namespace myops::cpu
