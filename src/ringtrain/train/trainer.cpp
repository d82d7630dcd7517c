#include "ringtrain/train/trainer.h"

#include "ringtrain/core/integers.h"
#include "ringtrain/parallel/full_sharding.h"

namespace ringtrain {

Batching Batching::from(const HParams& hparams, int ranks, std::optional<int64_t> total) {
  constexpr int64_t max_micro_batch = 1 << 24;
  Batching batching{.total = hparams.integer("global_batch_size", 0, int64_t{1} << 40),
                    .micro_batches = hparams.integer("gradient_accumulation_steps", 1, 1 << 16)};
  if (hparams.values().contains("max_length"))
    batching.max_length = hparams.integer("max_length", 0);
  if (batching.total > 0) {
    if (divide_up(batching.total, ranks * batching.micro_batches) > max_micro_batch) {
      refuse("global_batch_size is ", grouped(batching.total), ", but a rank takes at most ",
             grouped(max_micro_batch), " in one micro-batch. Lower it.");
    }
    batching.total = total.value_or(batching.total);
  } else {
    const int64_t micro_batch_total = hparams.integer("batch_size", 1, max_micro_batch) * ranks;
    batching.total = total.value_or(micro_batch_total * batching.micro_batches);
    // A run that resumes on fewer ranks uses more micro-batches, and so needs no more memory.
    batching.micro_batches = divide_up(batching.total, micro_batch_total);
  }
  return batching;
}

Totals gather_totals(RunningTotals& totals, Communicator& communicator, const std::string& label) {
  Totals sums = totals.take();
  communicator.allreduce(Tensor::borrow(&sums, DType::fp64, {Totals::fields}), label);
  return sums;
}

InputPipeline::Settings Trainer::Plan::input_settings(int64_t micro_batches) const {
  return {.plan = {batching.total, batching.max_length, seed},
          .micro_batches = micro_batches,
          .position = position,
          .stream_offsets = stream_offsets,
          .epochs = epochs};
}

Trainer::Trainer(Replica& replica, Communicator& communicator, Split& examples, const Plan& plan,
                 OptimizerSettings optimizer, const DeviceSettings& device)
    : replica_(replica),
      communicator_(communicator),
      input_(examples, plan.input_settings(plan.batching.micro_batches), communicator),
      micro_batches_(plan.batching.micro_batches),
      steps_done_(plan.steps_done),
      optimizer_(communicator, replica, std::move(optimizer), device),
      totals_(replica.backend()),
      steps_end_(replica.backend().make_event()) {
  replica.recompute_blocks(device.recompute);
}

int64_t Trainer::step(Timer* timer) {
  const ProfilerRange range(replica_.backend(), "step");
  const InputPipeline::Counts batch = input_.begin_step();
  optimizer_.begin_step(steps_done_);
  last_work_ = 0;
  const auto sharding = full_sharding_of(replica_.parameters());
  const double waited_before = sharding ? sharding->waited_seconds() : 0;
  if (timer != nullptr) timer->start();
  for (int64_t micro_batch = 0; micro_batch < micro_batches_; ++micro_batch) {
    const bool last = micro_batch + 1 == micro_batches_;
    const Examples examples = input_.next_micro_batch();
    const double flops = replica_.model().flops(examples);
    flops_ += flops;
    const size_t count = std::visit([](const auto& some) { return some.ids.size(); }, examples);
    last_work_ += flops > 0 ? flops : static_cast<double>(count);
    replica_.learn(examples, steps_done_, batch.count, totals_, [&] {
      if (!last) return;
      const ProfilerRange sending(replica_.backend(), "send gradients");
      optimizer_.send_ready_gradients();
    });
    communicator_.keep_alive();
  }
  if (timer != nullptr) timer->stop();
  if (sharding) last_wait_ = sharding->waited_seconds() - waited_before;
  optimizer_.finish_step();
  input_.end_step();
  ++steps_done_;
  return batch.items;
}

void Trainer::synchronize() {
  optimizer_.drain();
  steps_end_->record(Stream::compute);
  steps_end_->wait();
}

Totals Trainer::take_totals() {
  optimizer_.drain();
  return gather_totals(totals_, communicator_, concat("the loss of step ", steps_done_));
}

}  // namespace ringtrain
