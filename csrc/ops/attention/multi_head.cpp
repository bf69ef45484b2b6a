// _native_multi_head_attention: attention between two projections.
#include <ATen/OpMathType.h>
#include <ATen/core/LegacyTypeDispatch.h>

#include "cpu/attention/attention.h"
#include "ops/attention/job.h"
#include "ops/common/allocation.h"
#include "ops/common/nested.h"
#include "ops/common/product.h"
#include "ops/common/typed_mask.h"

namespace myops::attention {
namespace {

using at::Tensor;

Tensor linear(const Tensor& rows, const Tensor& weight, const Tensor& bias) {
  const Tensor turned = weight.t();
  ProductCall call;
  call.name = kName;
  call.self = &bias, call.a = &rows, call.b = &turned;
  call.sizes = {rows.sym_size(0), weight.sym_size(0)};
  call.type = rows.scalar_type();
  call.beta = kOne;
  return run_product(call);
}

class MultiHead {
 public:
  explicit MultiHead(Arguments arguments)
      : arguments_(arguments),
        query_(tensor(0)),
        width_(arguments[3].toInt()),
        heads_(arguments[4].toInt()),
        mask_(tensor_in(arguments[9])) {
    MYOPS_REFUSE_UNLESS(NotImplementedError,
                        "the weights are wanted, so ATen calls our products and softmax", kName,
                        !arguments[10].toBool(), "need_weights is not supported");
    query_.is_nested() ? check_nested() : check_tensors(kName, arguments);
    check_float(kName, query_.scalar_type());
    MYOPS_CHECK(kName, width_ > 0 && heads_ > 0 && width_ % heads_ == 0,
                "embed_dim must divide evenly by num_heads");
    const std::vector<c10::SymInt> sizes[] = {
        {3 * width_, width_}, {3 * width_}, {width_, width_}, {width_}};
    for (int i = 0; i < 4; ++i) {
      const Tensor& parameter = tensor(5 + i);
      MYOPS_CHECK(kName,
                  parameter.scalar_type() == query_.scalar_type() &&
                      expect_equal(parameter.sym_sizes(), sizes[i]),
                  "expected a parameter of size ", sizes[i], " and dtype ", query_.scalar_type(),
                  ", but got ", parameter.sym_sizes(), " and ", parameter.scalar_type());
    }
    if (!query_.is_nested()) check_dense();
  }

  Results operator()() const {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    const Tensor rows = rows_of(query_);
    const auto project = [&](int first, int count) {
      const auto part = [&](int place) {
        return tensor(place).narrow(0, first * width_, count * width_);
      };
      return linear(first == 0 ? rows : rows_of(tensor(first)), part(5), part(6));
    };
    const std::vector<Tensor> projected =
        is_self_attention() ? project(0, 3).chunk(3, 1)
                            : std::vector{project(0, 1), project(1, 1), project(2, 1)};
    const Tensor mixed = allocate_scratch(rows.sym_sizes(), {}, rows.scalar_type(), rows.device());
    if (query_.is_nested()) {
      const Tensor sizes = sizes_of_nested(query_).contiguous();
      for (int64_t i = 0, first = 0; i < sizes.size(0); ++i) {
        const int64_t length = sizes.const_data_ptr<int64_t>()[2 * i];
        if (length > 0) attend(projected, mixed, std::exchange(first, first + length), 1, length);
      }
    } else if (!query_.is_meta()) {
      attend(projected, mixed, 0, query_.size(0), query_.size(1));
    }
    const Tensor out = linear(mixed, tensor(7), tensor(8));
    return {query_.is_nested() ? nested_like(query_, out) : out.view_symint(query_.sym_sizes()),
            Tensor()};
  }

 private:
  const Tensor& tensor(int place) const { return arguments_[place].toTensor(); }
  bool is_self_attention() const { return query_.is_same(tensor(1)) && query_.is_same(tensor(2)); }

  Tensor rows_of(const Tensor& input) const {
    return input.is_nested() ? rows_of_nested(kName, input) : input.reshape({-1, width_});
  }

  void check_nested() const {
    MYOPS_CHECK(
        kName, is_self_attention() && !mask_.defined() && rows_of(query_).size(1) == width_,
        "a nested query must have embed_dim features, be the key and the value, and have no mask");
    check_tensors(kName, arguments_.slice(5));
    check_same_device(kName, query_.device(), tensor(5));
  }

  void check_dense() {
    MYOPS_CHECK(kName, query_.dim() == 3 && expect_equal(query_.sym_size(2), width_),
                "expected a 3-D query that ends in embed_dim, but got size ", query_.sym_sizes());
    MYOPS_REFUSE_UNLESS(Error, "there are no elements", kName, !known_equal(query_.sym_numel(), 0),
                        "the query is empty");
    check_alike(kName, query_, "key", tensor(1));
    check_alike(kName, query_, "value", tensor(2));
    if (!mask_.defined()) return;
    const at::ScalarType own = mask_.scalar_type();
    check_dtype(kName, own, own == at::kBool || own == at::kFloat || own == query_.scalar_type());
    const c10::SymInt batches = query_.sym_size(0), length = query_.sym_size(1);
    mask_ = broadcast_typed_mask(kName, mask_, arguments_[12], {batches, heads_, length, length});
  }

  // For `batches` sequences from row `first` on.
  void attend(const std::vector<Tensor>& projected, const Tensor& mixed, int64_t first,
              int64_t batches, int64_t length) const {
    const auto by_head = [&](const Tensor& rows) {
      const int64_t size = width_ / heads_, step = rows.stride(0);
      return rows.as_strided({batches, heads_, length, size}, {length * step, size, step, 1},
                             rows.storage_offset() + first * step);
    };
    const Tensor logsumexp = allocate_scratch(at::IntArrayRef{batches, heads_, length}, {},
                                              at::toOpMathType(mixed.scalar_type()), at::kCPU);
    Attention job = job_for(by_head(projected[0]), by_head(projected[1]), by_head(projected[2]),
                            mask_, by_head(mixed), logsumexp);
    job.mask.hides_nonzero = true;
    cpu::attend(job);
  }

  Arguments arguments_;
  const Tensor& query_;
  int64_t width_, heads_;
  Tensor mask_;
};

}  // namespace

Overload multi_head_overload() {
  return {
      "_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int embed_dim, int "
      "num_head, "
      "Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, Tensor? "
      "mask=None, "
      "bool need_weights=True, bool average_attn_weights=True, int? mask_type=None) -> (Tensor, "
      "Tensor)",
      in_two_steps([](Arguments arguments) { return MultiHead(arguments); })};
}

}  // namespace myops::attention
