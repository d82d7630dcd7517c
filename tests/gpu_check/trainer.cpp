#include "gpu_check/trainer.h"

#include "ringtrain/core/clock.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain::gpu_check {
namespace {

void shrink(Job& job) {
  auto& [workload, hparams] = job;
  if (std::holds_alternative<ImageFeatures>(workload.features)) {
    workload = {workload.hparams_set, ImageFeatures{12, 12, 1, 10}, 6};
    hparams.define({{"num_filters", 8}, {"hidden_size", 16}});
    return;
  }
  std::get<TextFeatures>(workload.features).vocabulary_size = 50;
  hparams.define({{"num_hidden_layers", 1},
                  {"hidden_size", 32},
                  {"filter_size", 48},
                  {"num_heads", 2},
                  {"num_key_value_heads", 1}});
  if (workload.ragged) {
    workload.ragged = {.tokens_per_rank = divide_up(workload.items_per_rank(), 128),
                       .mean_length = 5,
                       .max_length = 16};
  } else {
    workload.examples_per_rank = 6;
    workload.sequence_length = 5;
  }
}

std::unique_ptr<Model> make_model(const Job& job) {
  const std::string& name = hparams_sets().at(job.workload.hparams_set).model;
  return models().at(name).make(job.hparams, job.workload.features);
}

}  // namespace

Job job_for(const std::string& name, bool small, std::optional<int64_t> tokens) {
  const Workload workload = workloads().at(name).on({.host_memory = false});
  Job job{workload, hparams_sets().at(workload.hparams_set).hparams};
  job.hparams.define(
      {{"learning_rate_schedule", "constant"}, {"learning_rate_constant", small ? 1e-2 : 1e-3}});
  if (tokens) {
    if (!job.workload.ragged) refuse("the batch of ", name, " is fixed; leave out --tokens.");
    job.workload.ragged->tokens_per_rank = *tokens;
  }
  if (small) shrink(job);
  return job;
}

std::string case_name(const std::string& workload, std::optional<int64_t> tokens) {
  return tokens ? concat(workload, '/', *tokens) : workload;
}

Trainer::Trainer(Backend& backend, const Job& job, DType compute)
    : examples_(job.workload),
      replica_(backend, make_model(job), compute, /*seed=*/1),
      optimizer_(backend, replica_.parameters(), OptimizerSettings(job.hparams)),
      totals_(backend) {}

StepWork Trainer::queue_step() {
  const std::vector<int64_t> ids = examples_.batch_from(next_example_);
  next_example_ = ids.back() + 1;
  const Examples batch = examples_.read(ids);
  const StepWork work{examples_.items_in(ids), replica_.model().flops(batch)};
  replica_.parameters().forget_gradients();
  replica_.learn(batch, step_, work.items, totals_);
  optimizer_.update(step_++);
  return work;
}

Round Trainer::time_round(int64_t steps) {
  Round round;
  synchronize(replica_.backend());
  const Stopwatch stopwatch;
  for (int64_t step = 0; step < steps; ++step) round.work += queue_step();
  synchronize(replica_.backend());
  round.seconds = stopwatch.seconds();
  return round;
}

double Trainer::take_loss() {
  const Totals totals = totals_.take();
  return totals.cross_entropy / totals.count;
}

}  // namespace ringtrain::gpu_check
