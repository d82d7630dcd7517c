#pragma once

#include <cuda_runtime_api.h>

#include "ringtrain/backends/cuda/ops.h"
#include "ringtrain/device/dropout_mask.h"

/// Fused attention on packed sequences, after Dao's FlashAttention-2. The scores stay in registers.
///
/// All three kernels have one shape. A block owns a tile of one head of one sequence, and each of
/// its warps owns some rows of that tile. The rows of the other side stream past them through
/// shared memory, one step at a time:
///
///   kernel                      owns            streams                computes
///   forward_kernel              Q               K, V                   O and the log-sum-exp
///   query_gradient_kernel       Q, dO           K, V                   dQ and each QueryState
///   key_value_gradient_kernel   K, V            Q, dO, QueryState      dK, dV
///
/// Every result has one owner, so there are no atomics. The price is that both backward kernels
/// compute the scores.
namespace ringtrain::cuda::attention {

/// Smaller heads are padded with zeros, in shared memory, to 32, 64 or this.
inline constexpr int max_head_size = 128;

struct Target {
  cudaStream_t stream;
  size_t max_shared_memory_bytes;
  bool allow_wide_access;
};

/// What the backward pass needs to know about one query in one head.
struct alignas(16) QueryState {
  float log_sum_exp;  ///< To base 2
  float delta;        ///< dO . O, which equals the sum over the keys of P dP
  RowMask::Seed seed;
};

// One file for each type, so that they compile in parallel. `states` is scratch memory of
// [heads, query rows], and the backward pass needs the op's output and log-sum-exp.
void forward_in_fp32(const Attention& op, const Target& target);
void forward_in_bf16(const Attention& op, const Target& target);
void backward_in_fp32(const Attention& op, const AttentionGradients& gradients, QueryState* states,
                      const Target& target);
void backward_in_bf16(const Attention& op, const AttentionGradients& gradients, QueryState* states,
                      const Target& target);

}  // namespace ringtrain::cuda::attention
