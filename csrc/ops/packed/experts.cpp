// Products with a stack of packed weights, one for each expert of a mixture.
//
// `choices` names some experts for each token. experts_in gives a row for each choice, sorted by
// expert, and experts_out takes such rows and mixes them into one for each token. A choice equal to
// the number of experts stands for one in another process, and adds nothing. packed_grouped_mm
// takes rows that are already sorted.
#include <numeric>

#include "cpu/formats/format.h"
#include "cpu/gemm/gemm.h"
#include "ops/common/allocation.h"
#include "ops/common/map_job.h"
#include "ops/common/precision.h"
#include "ops/packed/epilogue.h"
#include "ops/packed/rows.h"
#include "ops/products/grouped.h"
#include "ops/record/routed.h"

namespace myops {
namespace {

using at::Tensor;

constexpr const char *kIn = "experts_in", *kOut = "experts_out", *kGrouped = "packed_grouped_mm";

// All three start with these.
enum Argument { kInput, kWeights, kExperts, kFeatures };
enum MixtureArgument {
  kBias = kFeatures + 1,
  kChoices,
  kActivation,
  kIsGated,
  kScores = kActivation
};
enum GroupedArgument { kOffsets = kFeatures + 1, kIsBackward };

// A call's experts. Only those with rows are read, headers included.
class Experts {
 public:
  Experts(const char* name, Arguments arguments, bool is_backward = false)
      : name_(name),
        input_(arguments[kInput].toTensor()),
        weights_(arguments[kWeights].toTensor()),
        count_(arguments[kExperts].toInt()) {
    MYOPS_CHECK(name, input_.dim() == 2, "input must be a matrix, but its size is ",
                input_.sym_sizes());
    MYOPS_CHECK(name, count_ > 0 && count_ <= weights_.sym_numel(), "the weights cannot hold ",
                count_, " experts");
    shape_ = {arguments[kFeatures].toInt(), input_.sym_size(1)};
    if (is_backward) std::swap(shape_.out_features, shape_.in_features);
    check_weight(name, weights_, shape_, input_.scalar_type());
  }

  int64_t count() const { return count_; }

  void check_bias(const c10::IValue& given) const {
    if (given.isNone()) return;
    const c10::SymInt sizes[] = {count_, shape_.out_features};
    const Tensor& bias = given.toTensor();
    MYOPS_CHECK(
        name_, bias.scalar_type() == input_.scalar_type() && expect_equal(bias.sym_sizes(), sizes),
        "expected a bias of ", input_.scalar_type(), " and size ", c10::SymIntArrayRef(sizes),
        ", but got ", bias.scalar_type(), " and ", bias.sym_sizes());
  }

  // Expert i has the rows up to ends[i]. Any after the last get zeros.
  void multiply(GroupedLinear job, const Tensor& out, const int64_t* ends,
                const Tensor& bias = {}) const {
    const Tensor dense_bias = densely(bias);
    for (int64_t i = 0, first = 0; i < count_; first = ends[i++]) {
      if (ends[i] > first)
        __builtin_prefetch(input_data(weights_) + weights_.nbytes() / count_ * i);
    }
    auto& groups = job.groups;
    for (int64_t i = 0, first = 0; i < count_; first = ends[i++]) {
      if (ends[i] == first) continue;
      groups.push_back({{first, ends[i] - first},
                        read_weight(name_, weights_, shape_, input_.scalar_type(), {i, count_}),
                        {}});
      const Weight& weight = groups.back().weight;
      MYOPS_CHECK(name_, kGateAlignment % weight.nr == 0, "the weight is damaged");
      if (!bias.defined()) continue;
      groups.back().bias = matrices_of(dense_bias, 2).from(0, i, 0);
      groups.back().bias.row_stride = 0;
    }
    if (out.numel() == 0) return;
    const bool has_terms = !job.is_backward || input_.size(1) > 0;
    const int64_t written = (has_terms ? ends[count_ - 1] : 0) * out.size(1) * out.itemsize();
    std::memset(static_cast<char*>(out.mutable_data_ptr()) + written, 0, out.nbytes() - written);
    const Rows rows(input_, input_.sizes());
    job.out = Rows(out, out.sizes()), job.input = rows;
    if (written > 0) cpu::multiply(job);
  }

 private:
  const char* name_;
  const Tensor &input_, &weights_;
  int64_t count_;
  WeightShape shape_;
};

// The choices in the order of their experts, and for one expert in that of their tokens.
struct Sorted {
  std::vector<int64_t> ends;    // of each expert's rows
  std::vector<int64_t> places;  // the row of each choice, or -1

  Sorted(const char* name, const Tensor& given, int64_t experts) : ends(experts + 2) {
    const Tensor choices = plain_indices(given);
    places.assign(choices.const_data_ptr<int64_t>(),
                  choices.const_data_ptr<int64_t>() + choices.numel());
    for (int64_t expert : places) {
      MYOPS_CHECK_AS(IndexError, name, expert >= 0 && expert <= experts, "expert ", expert,
                     " is out of range for a layer with ", experts);
      ++ends[expert + 1];
    }
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    for (int64_t& place : places) place = place == experts ? -1 : ends[place]++;
  }
};

const Tensor& checked_choices(const char* name, Arguments arguments) {
  Experts(name, arguments).check_bias(arguments[kBias]);
  const Tensor& choices = arguments[kChoices].toTensor();
  check_indices(name, "the choices", choices, arguments[kInput].toTensor().device());
  MYOPS_CHECK(name, choices.dim() == 2, "the choices must be a matrix, but their size is ",
              choices.sym_sizes());
  return choices;
}

Layouts accept_in(Arguments arguments) {
  const Tensor &input = arguments[kInput].toTensor(), &choices = checked_choices(kIn, arguments);
  const int64_t features = arguments[kFeatures].toInt(), is_gated = arguments[kIsGated].toBool();
  activation_named(kIn, arguments[kActivation]);
  MYOPS_CHECK(kIn, expect_equal(choices.sym_size(0), input.sym_size(0)), "there are ",
              input.sym_size(0), " tokens, but choices for ", choices.sym_size(0));
  MYOPS_CHECK(kIn, !is_gated || features % (2 * kGateAlignment) == 0, "a gate needs a multiple of ",
              2 * kGateAlignment, " features, but got ", features);
  return {{{choices.sym_numel(), features >> is_gated}, {}, input.scalar_type()}};
}

void compute_in(Arguments arguments, c10::ArrayRef<Tensor> results) {
  const Experts experts(kIn, arguments);
  const Tensor& choices = arguments[kChoices].toTensor();
  const Sorted sorted(kIn, choices, experts.count());
  std::vector<int64_t> tokens(choices.numel());
  for (int64_t i = 0, each = choices.size(1); i < std::ssize(tokens); ++i) {
    if (sorted.places[i] >= 0) tokens[sorted.places[i]] = i / each;
  }
  GroupedLinear job;
  job.gathered = tokens.data(), job.is_gated = arguments[kIsGated].toBool();
  job.activation = activation_named(kIn, arguments[kActivation]);
  experts.multiply(job, results[0], sorted.ends.data(), tensor_in(arguments[kBias]));
}

Layouts accept_out(Arguments arguments) {
  const Tensor &input = arguments[kInput].toTensor(), &choices = checked_choices(kOut, arguments),
               &scores = arguments[kScores].toTensor();
  MYOPS_CHECK(kOut, expect_equal(choices.sym_numel(), input.sym_size(0)), "there are ",
              input.sym_size(0), " rows, but ", choices.sym_numel(), " choices");
  MYOPS_CHECK(kOut,
              set_of(scores.scalar_type()) == kFloats &&
                  expect_equal(scores.sym_sizes(), choices.sym_sizes()),
              "expected a floating-point score for each choice, but got ", scores.scalar_type(),
              " of size ", scores.sym_sizes(), " for ", choices.sym_sizes());
  return {{{choices.sym_size(0), arguments[kFeatures].toInt()}, {}, input.scalar_type()}};
}

void compute_out(Arguments arguments, c10::ArrayRef<Tensor> results) {
  const Experts experts(kOut, arguments);
  const Tensor &out = results[0], &choices = arguments[kChoices].toTensor();
  const Sorted sorted(kOut, choices, experts.count());
  const Tensor rows = allocate_scratch(at::IntArrayRef{choices.numel(), out.size(1)}, {},
                                       out.scalar_type(), at::kCPU);
  experts.multiply({}, rows, sorted.ends.data(), tensor_in(arguments[kBias]));
  if (out.numel() == 0) return;
  const Tensor scores = allocate_scratch(choices.sizes(), {}, at::kDouble, at::kCPU);
  copy_elements(scores, arguments[kScores].toTensor());
  std::vector<int64_t> starts(out.size(0) + 1);
  for (int64_t token = 0; token < std::ssize(starts); ++token)
    starts[token] = token * choices.size(1);
  cpu::combine({Rows(out, out.sizes()), out.size(0), out.size(1), input_data(rows),
                out.size(1) * out.element_size(), Format::Floats, nullptr, sorted.places.data(),
                starts.data(), scores.const_data_ptr<double>(), BagMode::Sum});
}

Layouts accept_grouped(Arguments arguments) {
  const Experts experts(kGrouped, arguments, arguments[kIsBackward].toBool());
  const Tensor& input = arguments[kInput].toTensor();
  check_offsets(kGrouped, arguments[kOffsets].toTensor(), experts.count());
  return {{{input.sym_size(0), arguments[kFeatures].toInt()}, {}, input.scalar_type()}};
}

void compute_grouped(Arguments arguments, c10::ArrayRef<Tensor> results) {
  GroupedLinear job;
  job.is_backward = arguments[kIsBackward].toBool();
  job.may_use_int16 = allows_int16();
  Experts(kGrouped, arguments, job.is_backward)
      .multiply(job, results[0],
                ends_of(kGrouped, arguments[kOffsets].toTensor(), results[0].size(0)).data());
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  const auto add = [&](const char* name, const char* further, RoutedKernel kernel) {
    const std::string schema = c10::str(
        name, "(Tensor input, Tensor weights, int experts, int features, ", further, ") -> Tensor");
    define(library, fused_record(name, routed_overload(name, schema, kernel)));
  };
  add(kIn, "Tensor? bias, Tensor choices, str activation, bool is_gated", {accept_in, compute_in});
  add(kOut, "Tensor? bias, Tensor choices, Tensor scores", {accept_out, compute_out});
  add(kGrouped, "Tensor offsets, bool is_backward", {accept_grouped, compute_grouped});
}

}  // namespace myops
