#include "ringtrain/bench/step_timing.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/bench/timings.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/random.h"
#include "ringtrain/device/ops/op.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/parallel/exchange_memory.h"

namespace ringtrain {
namespace {

class RandomSplit final : public Split {
 public:
  RandomSplit(const Workload& workload, int64_t items_per_step)
      : examples_(workload),
        is_text_(std::holds_alternative<TextFeatures>(workload.features)),
        // An epoch's short last step would be mistaken for the fastest one. So an epoch consists of
        // whole batches, or is too long to end if the batch sizes vary.
        size_(workload.ragged ? 1 << 30 : 1000 * (items_per_step / workload.item_multiple())) {}

  int64_t size() const override { return size_; }
  std::vector<ExampleSize> sizes(int64_t first, int64_t count) override {
    std::vector<ExampleSize> all;
    for (int64_t id = first; id < first + count; ++id) {
      const int32_t items = examples_.items_in(id);
      all.push_back({is_text_ ? items : 0, items});
    }
    return all;
  }
  Examples read(std::span<const int64_t> ids) override { return examples_.read(ids); }

 private:
  RandomExamples examples_;
  bool is_text_;
  int64_t size_;
};

const HParamsSet& set_of(const Workload& workload) {
  return hparams_sets().at(workload.hparams_set);
}

std::unique_ptr<Model> make_model(const Workload& workload) {
  return models().at(set_of(workload).model).make(set_of(workload).hparams, workload.features);
}

double time_gemm(int64_t side, Backend& backend, DType compute, Communicator& communicator) {
  RandomStream random(0);
  std::vector<float> values(static_cast<size_t>(side * side));
  for (float& value : values) value = static_cast<float>(random.uniform() - 0.5);
  const ops::Linear gemm{.input = backend.allocate(compute, {side, side}),
                         .weight = backend.allocate(compute, {side, side}),
                         .output = backend.allocate(compute, {side, side})};
  for (const Tensor& operand : {gemm.input, gemm.weight}) {
    backend.convert(to_device(backend, values, operand.shape()), 1, {operand});
  }
  communicator.barrier("measuring the peak GEMM rate");
  std::vector<double> seconds(10);
  for (double& taken : seconds) {
    const Stopwatch watch;
    backend.run(gemm);
    synchronize(backend);
    taken = watch.seconds();
  }
  return std::ranges::min(largest(seconds, communicator));
}

}  // namespace

RandomTraining::RandomTraining(const Workload& workload, int64_t items, Backend& backend,
                               Communicator& communicator, const DeviceSettings& settings)
    : replica_(backend, make_model(workload), settings.compute_type(), /*seed=*/0,
               training_memory(backend, communicator, settings)),
      examples_(std::make_unique<RandomSplit>(workload, items)),
      trainer_(
          replica_, communicator, *examples_,
          {{.total = items,
            .micro_batches = divide_up(items, workload.items_per_rank() * communicator.size())}},
          OptimizerSettings(set_of(workload).hparams), settings),
      ranks_(communicator.size()) {
  const RandomExamples sample(workload);
  const std::vector<int64_t> batch = sample.batch_from(0);
  flops_per_item_ = replica_.model().flops(sample.read(batch)) / sample.items_in(batch);
}

std::vector<double> RandomTraining::time_steps(int64_t count) {
  std::vector<double> seconds(static_cast<size_t>(count));
  int64_t items = 0;
  for (double& taken : seconds) {
    const Stopwatch watch;
    items += trainer_.step();
    trainer_.synchronize();
    taken = watch.seconds();
  }
  if (count > 0) items_per_step_ = static_cast<double>(items) / static_cast<double>(count);
  return seconds;
}

double measure_peak_gemm_rate(const OpenDevice& device, DType compute, Communicator& communicator) {
  if (device.backend->info().host_memory) {
    constexpr int64_t side = 1024;
    const auto library = make_cpu_backend({.threads = device.threads}, CpuGemms::onednn);
    return 2 * std::pow(side, 3) / time_gemm(side, *library, compute, communicator);
  }
  // A GPU needs the largest GEMM to reach its peak rate, but an emulated one would take minutes.
  constexpr double max_seconds = 0.25;
  for (int64_t side = 256;; side *= 4) {
    const double seconds = time_gemm(side, *device.backend, compute, communicator);
    if (side == 4096 || 64 * seconds > max_seconds) return 2 * std::pow(side, 3) / seconds;
  }
}

}  // namespace ringtrain
