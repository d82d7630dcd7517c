// The gradient's norm, Adam and SGD with momentum.
//
// For the norm, the threads of up to 1,024 blocks take chunks in turn and add their squares. Each
// block writes one sum, and a single block then adds those. An optimizer gives one chunk to each
// thread, which reads and writes every tensor once.
//
// Every rank must get the same bits, or the replicas drift apart. So the order of the sums depends
// only on the count. Every multiply-add is written as fmaf(), because the compiler could otherwise
// fuse different ones for different GPUs.

#include <algorithm>

#include "ringtrain/backends/cuda/chunks.cuh"
#include "ringtrain/backends/cuda/cuda_backend.h"

namespace ringtrain::cuda {
namespace {

constexpr int size = chunk_size<float>;
using FlatChunk = Chunk<size, int64_t>;

// In fp64, where the square of an fp32 number is exact and cannot overflow.
RINGTRAIN_KERNEL sum_squares_by_block(const float* values, int64_t count, double* block_sums,
                                      Access access) {
  const int64_t stride = int64_t{gridDim.x} * block_threads * size;
  double sum = 0;
#pragma unroll 1
  for (int64_t first = thread_index() * size; first < count; first += stride) {
    const auto pack = FlatChunk(access, first, count).load(values);
#pragma unroll
    for (int i = 0; i < size; ++i) sum += static_cast<double>(pack[i]) * pack[i];
  }
  sum = across_block(sum, Sum{});
  if (thread_in_block() == 0) block_sums[block_index()] = sum;
}

RINGTRAIN_KERNEL sum_blocks(const double* block_sums, int64_t blocks, double* to, bool add) {
  double sum = 0;
  for (int64_t block = thread_in_block(); block < blocks; block += block_threads) {
    sum += block_sums[block];
  }
  sum = across_block(sum, Sum{});
  if (thread_in_block() == 0) *to = add ? *to + sum : sum;
}

RINGTRAIN_KERNEL advance_guard(const double* sum_of_squares, float clip_norm, UpdateGuard* guard) {
  if (thread_index() != 0) return;
  const double norm = sqrt(*sum_of_squares);
  guard->gradient_norm = norm;
  guard->gradient_factor = clip_norm == 0 ? 1 : fmin(1.0, clip_norm / (norm + 1e-6));
  if (std::isfinite(norm)) {
    guard->skipped_in_a_row = 0;
  } else {
    guard->skipped_in_a_row += 1;
    guard->skipped += 1;
  }
}

struct AdamStep {
  float* means;
  float* squares;
  float beta1;
  float beta2;
  float correction1;
  float correction2;
  float epsilon;
  float decoupled_decay;

  __device__ void operator()(const FlatChunk& chunk, float* weights, const float* gradients,
                             float rate) const {
    const auto old_means = chunk.load(means);
    const auto old_squares = chunk.load(squares);
    float mean[size];
    float square[size];
#pragma unroll
    for (int i = 0; i < size; ++i) {
      mean[i] = fmaf(beta1, old_means[i], (1 - beta1) * gradients[i]);
      square[i] = fmaf(beta2, old_squares[i], (1 - beta2) * gradients[i] * gradients[i]);
      const float step =
          rate * (mean[i] / correction1) / (sqrtf(square[i] / correction2) + epsilon);
      weights[i] = fmaf(weights[i], fmaf(-rate, decoupled_decay, 1), -step);
    }
    chunk.store(means, mean);
    chunk.store(squares, square);
  }
};

struct MomentumStep {
  float* velocities;
  float momentum;
  bool nesterov;

  __device__ void operator()(const FlatChunk& chunk, float* weights, const float* gradients,
                             float rate) const {
    const auto old_velocities = chunk.load(velocities);
    float velocity[size];
#pragma unroll
    for (int i = 0; i < size; ++i) {
      velocity[i] = fmaf(momentum, old_velocities[i], gradients[i]);
      const float direction = nesterov ? fmaf(momentum, velocity[i], gradients[i]) : velocity[i];
      weights[i] = fmaf(-rate, direction, weights[i]);
    }
    chunk.store(velocities, velocity);
  }
};

template <class Step>
RINGTRAIN_KERNEL move_weights(float* weights, __nv_bfloat16* bf16_weights, const float* gradients,
                              const UpdateGuard* guard, float rate, float l2, Step step,
                              int64_t count, Access access) {
  const FlatChunk chunk(access, thread_index() * size, count);
  if (!chunk.has(0) || guard->skipped_in_a_row != 0) return;
  const auto before = chunk.load(weights);
  const auto given = chunk.load(gradients);
  const auto factor = static_cast<float>(guard->gradient_factor);
  float weight[size];
  float gradient[size];
#pragma unroll
  for (int i = 0; i < size; ++i) {
    weight[i] = before[i];
    gradient[i] = fmaf(given[i], factor, l2 * before[i]);
  }
  step(chunk, weight, gradient, rate);
  chunk.store(weights, weight);
  if (bf16_weights != nullptr) chunk.store(bf16_weights, weight);
}

UpdateGuard* guard_in(const Tensor& guard) {
  return reinterpret_cast<UpdateGuard*>(guard.data<double>());
}

template <class Step>
void apply(CudaBackend& backend, const Update& update, Step step) {
  const int64_t count = update.weight.elements();
  run(move_weights<Step>, thread_per(divide_up(count, size)), backend.compute_stream(),
      update.weight.data<float>(), elements_of<__nv_bfloat16>(update.bf16_weight),
      update.gradient.data<float>(), guard_in(update.guard), update.learning_rate, update.l2, step,
      count, access_of(backend));
}

void sum_squares(CudaBackend& gpu, const SumSquares& op) {
  // Enough blocks to fill any GPU, yet the same number on all of them, so that the sum's order is
  // too.
  constexpr int64_t max_blocks = 1024;
  constexpr int64_t min_per_block = 16 * block_threads;
  const int64_t blocks = std::min(divide_up(op.input.elements(), min_per_block), max_blocks);
  const Tensor block_sums = gpu.allocate(DType::fp64, {blocks});
  run(sum_squares_by_block, block_per(blocks), gpu.compute_stream(), op.input.data<float>(),
      op.input.elements(), block_sums.data<double>(), access_of(gpu));
  run(sum_blocks, block_per(1), gpu.compute_stream(), block_sums.data<double>(), blocks,
      op.output.tensor.data<double>(), op.output.add);
}

void guard_update(CudaBackend& gpu, const GuardUpdate& op) {
  run(advance_guard, thread_per(1), gpu.compute_stream(), op.sum_of_squares.data<double>(),
      op.clip_norm, guard_in(op.guard));
}

void adam(CudaBackend& gpu, const Adam& rule) {
  const Update& update = rule.update;
  apply(gpu, update,
        AdamStep{rule.mean.data<float>(), rule.square.data<float>(), rule.beta1, rule.beta2,
                 rule.correction1, rule.correction2, rule.epsilon, rule.decoupled_decay});
}

void momentum(CudaBackend& gpu, const Momentum& rule) {
  const Update& update = rule.update;
  apply(gpu, update, MomentumStep{rule.velocity.data<float>(), rule.momentum, rule.nesterov});
}

}  // namespace

void add_optimizer_kernels(Kernels& kernels) {
  kernels.add(sum_squares, guard_update, adam, momentum);
}

}  // namespace ringtrain::cuda
