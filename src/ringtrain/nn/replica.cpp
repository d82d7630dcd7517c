#include "ringtrain/nn/replica.h"

#include "ringtrain/device/ops/op.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain {

void RunningTotals::add(const Loss& loss) {
  if (loss.outputs > 0) return backend_.run(ops::TallyTargets{loss.scores, loss.outputs, sums_});
  backend_.run(ops::Tally{loss.scores, loss.labels, loss.sequences, sums_});
}

Totals RunningTotals::take() {
  Totals totals;
  read_tensor(backend_, sums_, &totals);
  backend_.fill_zero(sums_);
  return totals;
}

Replica::Replica(Backend& backend, std::unique_ptr<Model> model, DType compute, uint64_t seed,
                 const FlatMemory& memory)
    : backend_(backend),
      model_(std::move(model)),
      compute_(compute),
      loader_(backend, compute, seed) {
  if (memory.sharding) {
    parameters().allocate(memory.sharding, *model_, compute);
  } else {
    parameters().allocate(backend, compute, memory);
  }
  parameters().initialize(backend, seed);
}

void Replica::learn(const Examples& examples, int64_t step, int64_t global_count,
                    RunningTotals& totals, const std::function<void()>& after_backward_op) {
  // An exception may have dropped the last tape before it ran its backward ops.
  for (Parameter& parameter : parameters().all()) parameter.pending_uses = 0;
  Tape tape(backend_, compute_, 1 / static_cast<float>(global_count));
  if (recomputes_) tape.recompute_blocks();
  const Loss loss = forward(tape, examples, step);
  recomputed_blocks_ = tape.blocks_to_recompute();
  const ProfilerRange range(backend_, "backward");
  Sharding* sharding = parameters().sharding().get();
  if (sharding == nullptr) {
    for (Parameter& parameter : parameters().all()) {
      if (parameter.pending_uses == 0) parameter.add_zero_gradient(backend_);
    }
  } else if (after_backward_op) {
    after_backward_op();  // An empty share has no ops, and must still act as the others do.
  }
  tape.backward(after_backward_op);
  if (sharding != nullptr) sharding->end_pass();
  // Last, so that a call that throws counts nothing.
  if (loss.scores) totals.add(loss);
}

std::vector<int32_t> Replica::evaluate(const Examples& examples, RunningTotals& totals) {
  return predict(examples, totals).classes;
}

Predictions Replica::predict(const Examples& examples, RunningTotals& totals) {
  Tape tape(backend_, compute_, 0);
  const Loss loss = forward(tape, examples, 0);
  if (const auto& sharding = parameters().sharding()) sharding->end_pass();
  if (loss.scores) totals.add(loss);
  if (loss.values) return {.values = to_host<float>(backend_, loss.values)};
  if (!loss.predictions) return {};
  std::vector<int32_t> classes = to_host<int32_t>(backend_, loss.predictions);
  if (const auto* text = std::get_if<TextExamples>(&examples))
    classes.resize(text->targets.tokens.size());
  return {.classes = std::move(classes)};
}

std::unique_ptr<Decoder> Replica::start_decoding(const TokenSequences& inputs) {
  require(!parameters().sharding(),
          "a fully sharded model cannot decode. Load its checkpoint into an unsharded Replica.");
  const TextExamples examples{std::vector<int64_t>(inputs.offsets.size() - 1), inputs};
  const auto batch = std::get<TextBatch>(loader_.load(examples, 0));
  return model_->start_decoding(Tape(backend_, compute_, 0), batch.inputs, inputs.offsets);
}

Loss Replica::forward(Tape& tape, const Examples& examples, int64_t step) {
  if (const auto& sharding = parameters().sharding()) {
    sharding->begin_pass(tape.training());
    tape.set_observer(sharding.get());
  }
  if (std::visit([](const auto& kind) { return kind.ids.empty(); }, examples)) return {};
  const ProfilerRange range(backend_, "forward");
  const Batch batch = loader_.load(examples, step);
  Loss loss = model_->forward(tape, batch);
  require(static_cast<bool>(loss.scores),
          "the model's forward() must return the result of a loss op");
  // The metrics of text need its sequences, which a loss op is not given.
  const auto* text = std::get_if<TextBatch>(&batch);
  if (text != nullptr && loss.labels.raw() == text->labels.raw() &&
      loss.labels.shape() == text->labels.shape()) {
    loss.sequences = text->targets.sequences;
  }
  return loss;
}

}  // namespace ringtrain
