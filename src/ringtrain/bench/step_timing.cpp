#include "ringtrain/bench/step_timing.h"

#include <cmath>

#include "ringtrain/core/clock.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/data/stream_plan.h"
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

}  // namespace

MemoryEstimate estimate_memory(const Workload& workload, const RankLayout& layout,
                               const DeviceSettings& settings) {
  const MemoryEstimator estimator{
      .make_model = [&] { return make_model(workload); },
      .features = workload.features,
      .optimizer = OptimizerSettings(set_of(workload).hparams),
      .sequence_length =
          workload.ragged ? std::llround(workload.ragged->mean_length) : workload.item_multiple(),
      .layout = layout};
  return estimator.estimate(settings, workload.items_per_rank());
}

RandomTraining::RandomTraining(const Workload& workload, int64_t items, Backend& backend,
                               Communicator& communicator, const DeviceSettings& settings)
    : replica_(backend, make_model(workload), settings.compute_type(), /*seed=*/0,
               training_memory(backend, communicator, settings, workload.features)),
      examples_(std::make_unique<RandomSplit>(workload, items)),
      trainer_(replica_, communicator, *examples_,
               {.batching = {.total = items,
                             .micro_batches =
                                 divide_up(items, workload.items_per_rank() * communicator.size())},
                .stream_offsets = initial_stream_offsets(
                    *examples_, items, workload.ragged ? workload.ragged->max_length : 0)},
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

}  // namespace ringtrain
