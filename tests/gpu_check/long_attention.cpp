// Attention alone on long causal documents, fused and unfused.
#include <array>

#include "gpu_check/card.h"
#include "gpu_check/op_cost.h"
#include "gpu_check/table.h"
#include "ringtrain/core/error.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain::gpu_check {
namespace {

/// Every case has the same tokens and width, so the cases differ only in how these are divided.
struct Sizes {
  int64_t tokens;
  int64_t width;
  std::array<int64_t, 2> lengths;
};

constexpr Sizes full_sizes{16384, 2048, {1024, 8192}};
constexpr Sizes small_sizes{32, 128, {16, 32}};

Attention causal_documents(Backend& gpu, DType compute, const Sizes& sizes, int64_t length,
                           int64_t head_size) {
  std::vector<int32_t> offsets;
  for (int64_t offset = 0; offset <= sizes.tokens; offset += length) {
    offsets.push_back(static_cast<int32_t>(offset));
  }
  const Sequences documents{to_device(gpu, offsets, {std::ssize(offsets)}), length};
  Attention op{.query = random_tensor(gpu, compute, {sizes.tokens, sizes.width}),
               .key_value = random_tensor(gpu, compute, {sizes.tokens, 2 * sizes.width}),
               .queries = documents,
               .keys = documents,
               .heads = sizes.width / head_size,
               .causal = true};
  op.output = gpu.allocate(compute, op.output_shape());
  op.log_sum_exp = gpu.allocate(DType::fp32, {op.heads, sizes.tokens});
  return op;
}

/// Gives the seconds of both passes together.
double time_passes(Backend& gpu, const Attention& op, const Roofline& roofline, Record& row) {
  const DType compute = op.output.dtype();
  const AttentionGradients gradients{.output = random_tensor(gpu, compute, op.output_shape()),
                                     .query = gpu.allocate(compute, op.query.shape()),
                                     .key_value = gpu.allocate(compute, op.key_value.shape())};
  const double pairs = AttendedPairs(op).count(gpu);
  const auto time = [&](const std::string& pass, OpCost cost, const std::function<void()>& queue) {
    const double seconds = median_seconds(gpu, queue);
    row.set(pass + "_seconds", seconds);
    row.set(pass + "_flops_per_second", cost.flops * pairs / seconds);
    row.set(pass + "_roofline_share",
            roofline.min_seconds(cost.flops * pairs, cost.bytes) / seconds);
    return seconds;
  };
  const double forward = time("forward", cost_of(op), [&] { gpu.run(op); });
  return forward + time("backward", cost_of(AttentionBackward{op, gradients}),
                        [&] { gpu.run(AttentionBackward{op, gradients}); });
}

}  // namespace

int time_attention(const Settings& settings, DType compute) {
  // A fast path cannot be turned on again, so each kind of attention has a backend of its own.
  const auto gpu = open_gpu(settings);
  if (is_skipped("attention", *gpu, compute)) return exit_done;
  const auto unfused_gpu = open_gpu(settings);
  unfused_gpu->disable(FastPath::fused_attention);
  const Roofline roofline = Roofline::measure(*gpu, compute, settings.small);
  const Sizes& sizes = settings.small ? small_sizes : full_sizes;

  std::vector<Record> rows;
  const auto add_row = [&](Backend& backend, int64_t length, int64_t head_size) {
    Record& row = rows.emplace_back(measurement("attention", settings, backend, compute));
    row.set("length", static_cast<double>(length));
    row.set("head_size", static_cast<double>(head_size));
    row.set("path", backend.info().uses(FastPath::fused_attention) ? "fused" : "unfused");
    const Attention op = causal_documents(backend, compute, sizes, length, head_size);
    return time_passes(backend, op, roofline, row);
  };
  for (const int64_t length : sizes.lengths) {
    for (const int64_t head_size : {64, 128}) {
      const double unfused_seconds = add_row(*unfused_gpu, length, head_size);
      rows.back().save(settings.json);
      if (!gpu->info().uses(FastPath::fused_attention)) continue;
      const double fused_seconds = add_row(*gpu, length, head_size);
      rows.back().set("speedup", unfused_seconds / fused_seconds);
      rows.back().save(settings.json);
    }
  }
  const std::vector<Column> columns{{"length", "length", 1},
                                    {"head size", "head_size", 1},
                                    {"path", "path"},
                                    {"forward ms", "forward_seconds", 1e3, 3},
                                    {"TFLOP/s", "forward_flops_per_second", 1e-12, 1},
                                    {"% of roofline", "forward_roofline_share", 100},
                                    {"backward ms", "backward_seconds", 1e3, 3},
                                    {"TFLOP/s", "backward_flops_per_second", 1e-12, 1},
                                    {"% of roofline", "backward_roofline_share", 100},
                                    {"speedup", "speedup", 1, 2}};
  print_table(columns, rows);
  return exit_done;
}

}  // namespace ringtrain::gpu_check
