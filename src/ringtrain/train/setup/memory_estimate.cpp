#include "ringtrain/train/setup/memory_estimate.h"

#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/nn/replica.h"
#include "ringtrain/nn/sample_examples.h"
#include "ringtrain/parallel/exchange_memory.h"
#include "ringtrain/parallel/shard_layout.h"
#include "ringtrain/parallel/shard_ranks.h"
#include "ringtrain/train/setup/dry_backend.h"

namespace ringtrain {
namespace {

constexpr double mebibyte = 1 << 20;

double bytes(DType dtype) { return static_cast<double>(size_of(dtype)); }

double optimizer_bytes(const OptimizerSettings& optimizer) {
  if (optimizer.kind == OptimizerSettings::Kind::adafactor) return 0;
  return bytes(DType::fp32) * static_cast<double>(optimizer.state_names().size());
}

/// How many ranks use one copy of a buffer that they all have the same values in.
double sharers(const RankLayout& layout, const DeviceSettings& settings, int64_t group) {
  if (!shares_memory({.host_memory = !layout.on_gpus}, settings.allreduce)) return 1;
  return static_cast<double>(std::min(layout.ranks_per_node, group));
}

double replicated_state(const MemoryEstimator& job, const DeviceSettings& settings) {
  const RankLayout& layout = job.layout;
  const DType compute = settings.compute_type();
  const int64_t shards = settings.strategy == Strategy::sharded ? layout.ranks : 1;
  const double sharing = sharers(layout, settings, shards);
  double each = bytes(DType::fp32) / sharing + bytes(DType::fp32) +
                optimizer_bytes(job.optimizer) / static_cast<double>(shards);
  if (compute != DType::fp32) {
    each += bytes(compute) / (layout.ranks == layout.ranks_per_node ? sharing : 1);
  }
  if (settings.compression && layout.ranks > 1) each += bytes(*settings.compression);
  const std::unique_ptr<Model> model = job.make_model();
  return static_cast<double>(model->parameters().count()) * each +
         static_cast<double>(model->parameters().frozen_count()) * bytes(compute);
}

double fully_sharded_state(const MemoryEstimator& job, const DeviceSettings& settings,
                           int64_t shards) {
  const DType compute = settings.compute_type();
  const std::unique_ptr<Backend> cpu = make_cpu_backend({});
  DryBackend backend(*cpu, job.layout.on_gpus);
  const std::unique_ptr<Model> model = job.make_model();
  const ShardLayout layout(model->parameters(), map_blocks(backend, *model, compute, job.features),
                           compute, static_cast<int>(shards));
  const auto sent = [&](bool is_sent) {
    return bytes(DType::fp32) +
           (settings.compression && is_sent ? bytes(*settings.compression) : 0);
  };
  const double per_trained =
      bytes(DType::fp32) + sent(shards < job.layout.ranks) + optimizer_bytes(job.optimizer);
  return static_cast<double>(layout.trained_per_shard) * per_trained +
         static_cast<double>(layout.frozen_shard_bytes) +
         static_cast<double>(layout.gathered_bytes) / sharers(job.layout, settings, shards) +
         static_cast<double>(layout.whole_gradients) * sent(shards > 1) +
         static_cast<double>(layout.rounded_copy) * bytes(compute);
}

}  // namespace

double MemoryEstimator::state_bytes(const DeviceSettings& settings) const {
  const int64_t shards = shard_group_size(settings, layout.ranks, layout.ranks_per_node);
  return shards_weights(settings.strategy) ? fully_sharded_state(*this, settings, shards)
                                           : replicated_state(*this, settings);
}

double MemoryEstimator::activation_bytes(const DeviceSettings& settings,
                                         int64_t micro_batch) const {
  const std::unique_ptr<Backend> cpu = make_cpu_backend({});
  DryBackend backend(*cpu, layout.on_gpus);
  DryBackend for_parameters(*cpu, /*as_gpu=*/false);
  std::unique_ptr<Model> model = make_model();
  model->parameters().will_load([](const Parameter&) { return true; });
  const auto flat = [&](FlatMemory::Role /*role*/, DType dtype, int64_t elements) {
    return for_parameters.allocate(dtype, {elements});
  };
  Replica replica(backend, std::move(model), settings.compute_type(), 0, {.allocate = flat});
  replica.recompute_blocks(settings.recompute);
  const size_t before = backend.memory_use().peak_reserved;
  RunningTotals totals(backend);
  replica.learn(sample_examples(features, micro_batch, sequence_length), 0, micro_batch, totals);
  return static_cast<double>(backend.memory_use().peak_reserved - before);
}

double MemoryEstimator::runtime_bytes() const {
  // An allowance for CUDA, cuBLAS, cuDNN and NCCL. Files go through host memory.
  if (layout.on_gpus) return 1024 * mebibyte;
  int64_t largest = 0;
  if (uses_files) {
    const std::unique_ptr<Model> model = make_model();
    for (const Parameter* parameter : model->parameters().trained_and_frozen()) {
      largest = std::max(largest, parameter->shape.elements());
    }
  }
  // Rank 0 holds an array twice while it converts it. The constant was measured with a tiny model.
  return 32 * mebibyte + 2 * bytes(DType::fp32) * static_cast<double>(largest) /
                             static_cast<double>(layout.ranks_per_node);
}

}  // namespace ringtrain
