// What conformance does not show of fused attention: its memory, and its place on a tape.
#include <numeric>

#include "ringtrain/backends/cuda/gpu_choice.h"
#include "ringtrain/backends/reference/reference_backend.h"
#include "ringtrain/device/ops/op.h"
#include "support/layer_bench.h"

namespace ringtrain {
namespace {

using namespace ops;

std::unique_ptr<Backend> open_gpu() { return choose_gpu(DevicePreference::cuda, 0, 1, {}).backend; }

/// The most memory that a forward and a backward op take beyond their operands.
size_t scratch_bytes(const std::vector<int32_t>& lengths, bool fused) {
  constexpr int64_t head_size = 32;
  const auto gpu = open_gpu();
  if (!fused) gpu->disable(FastPath::fused_attention);
  std::vector<int32_t> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  const int64_t rows = offsets.back();
  const Sequences sequences{to_device(*gpu, offsets, {std::ssize(offsets)}),
                            std::ranges::max(lengths)};
  const Attention op{.key_value = zeros(*gpu, DType::bf16, {rows, 3 * head_size}),
                     .queries = sequences,
                     .keys = sequences,
                     .causal = true,
                     .output = gpu->allocate(DType::bf16, {rows, head_size}),
                     .log_sum_exp = gpu->allocate(DType::fp32, {1, rows})};
  const AttentionGradients gradients{.output = zeros(*gpu, DType::bf16, op.output.shape()),
                                     .key_value = gpu->allocate(DType::bf16, op.key_value.shape())};
  const size_t operands = gpu->memory_use().peak_allocated;
  gpu->run(op);
  gpu->run(AttentionBackward{op, gradients});
  synchronize(*gpu);
  return gpu->memory_use().peak_allocated - operands;
}

TEST(FusedAttention, ScratchMemoryIsSixteenBytesPerTokenAndHead) {
  EXPECT_EQ(scratch_bytes({256}, true), 16 * 256);
  EXPECT_EQ(scratch_bytes({2048}, true), 16 * 2048);
  EXPECT_EQ(scratch_bytes({1, 30, 2000, 17}, true), 16 * 2048);
  EXPECT_EQ(scratch_bytes(std::vector<int32_t>(64, 32), true), 16 * 2048);
  EXPECT_GT(scratch_bytes({256}, false), 256 * 256);
}

// The loss overwrites its logits, and the backward kernels read the output.
TEST(FusedAttention, ItsOutputMayBeTheLogits) {
  const auto gradients = [](Backend& backend) {
    LayerBench bench(backend, 8);
    const Dense key_value(bench.parameters, "key_value", 8, 16, {.bias = false});
    return bench.gradients([&](Tape& tape, const Variable& x) {
      return attention(tape, x, key_value(tape, x), bench.causal(), 2, {});
    });
  };
  EXPECT_THAT(gradients(*open_gpu()), near_all(gradients(*make_reference_backend())));
}

TEST(FusedAttention, AGroupedQueryLayerMatchesTheReference) {
  const auto gradients = [](Backend& backend) {
    LayerBench bench(backend, 32);
    const MultiHeadAttention attend(bench.parameters, "attend", 32, 4, 1, 2);
    return bench.gradients(
        [&](Tape& tape, const Variable& x) { return attend(tape, x, x, bench.causal(), {}); });
  };
  EXPECT_THAT(gradients(*open_gpu()), near_all(gradients(*make_reference_backend())));
}

}  // namespace
}  // namespace ringtrain
