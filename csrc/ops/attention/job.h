// Attention jobs from tensors of [batch][head][position][feature].
#pragma once

#include "core/attention.h"
#include "ops/record/routed.h"

namespace myops::attention {

constexpr const char* kName = "attention";

// Rows are taken to be contiguous.
Heads heads_of(const at::Tensor& tensor);

// `tensor`, or a copy if its rows are not.
at::Tensor with_contiguous_rows(const at::Tensor& tensor);

// `mask` is undefined, or broadcasts to the scores. The tensors must outlive the job.
Attention job_for(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                  const at::Tensor& mask, const at::Tensor& out, const at::Tensor& logsumexp);

// For keys and values that lie elsewhere, and without a logsumexp.
Attention job_for(const at::Tensor& query, int64_t key_heads, int64_t keys, const at::Tensor& mask,
                  const at::Tensor& out);

// The overload beneath the fast paths of nn.MultiheadAttention and nn.TransformerEncoderLayer.
Overload multi_head_overload();

}  // namespace myops::attention
