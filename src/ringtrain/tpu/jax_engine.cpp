#include "ringtrain/tpu/jax_engine.h"

#include <limits>
#include <utility>

#include "ringtrain/core/random.h"
#include "ringtrain/io/json.h"
#include "ringtrain/tpu/row_packing.h"

namespace ringtrain {
namespace {

/// Batches are read whole, because packing divides them into micro-batches.
InputPipeline::Settings whole_batches(const EngineParts& parts) {
  return parts.plan.input_settings(/*micro_batches=*/1);
}

RowShape shape_for(const EngineParts& parts, int64_t devices) {
  const Batching& batching = parts.plan.batching;
  // Windows of documents fill their rows exactly.
  const int64_t length = has_documents(parts.state.features)
                             ? Windows::from(parts.state.hparams).length
                             : row_length_for(parts.examples, batching.max_length);
  // From the run's start, so that a resumed run keeps its shape and with it its dropout masks.
  const auto batches = make_share_plan(parts.examples, whole_batches(parts).plan, {}, {},
                                       std::vector<int64_t>(parts.plan.stream_offsets.size()));
  return choose_shape(parts.examples, *batches, length, batching.micro_batches, devices);
}

/// JSON has no NaN, so the worker sends null for any number that is not finite.
double number_in(const Json& reply, const char* name) {
  const Json& value = reply.at(name);
  return value.is_null() ? std::numeric_limits<double>::quiet_NaN() : value.get<double>();
}

Totals totals_in(const Json& reply) {
  return {.count = number_in(reply, "count"),
          .objective = number_in(reply, "objective"),
          .cross_entropy = number_in(reply, "cross_entropy"),
          .correct = number_in(reply, "correct"),
          .correct_top5 = number_in(reply, "correct_top5"),
          .sequences = number_in(reply, "sequences"),
          .correct_sequences = number_in(reply, "correct_sequences")};
}

class JaxEngine final : public Engine {
 public:
  JaxEngine(JaxWorker& worker, const EngineParts& parts)
      : worker_(worker),
        replica_(parts.replica),
        communicator_(parts.communicator),
        devices_(std::ssize(worker.devices().hosts)),
        shape_(shape_for(parts, devices_)),
        steps_done_(parts.plan.steps_done),
        optimizer_(replica_.backend(), replica_.parameters(),
                   OptimizerSettings(parts.state.hparams)),
        input_(parts.examples, whole_batches(parts), communicator_) {
    worker_.call({{"command", "configure"},
                  {"hparams", json_of(parts.state.hparams.values())},
                  {"precision", name_of(parts.state.precision)},
                  {"recompute", parts.device.recompute},
                  {"seed", static_cast<uint32_t>(derive_key(parts.plan.seed, "dropout"))}});
  }

  // A micro-batch of padding adds nothing to the gradients or the metrics.
  void warm_up() override {
    Log().info("compiling the step for ", counted(shape_.rows / devices_, "row"), " of ",
               grouped(shape_.length), " tokens per device");
    const TextExamples none;
    learn(PackedRows(none, shape_), 0, 1);
    read_guard();
  }

  int64_t step() override {
    const InputPipeline::Counts counts = input_.begin_step();
    const Examples examples = input_.next_micro_batch();
    const PackedRows rows(std::get<TextExamples>(examples), shape_);
    for (int64_t index = 0; index < rows.micro_batches(); ++index) learn(rows, index, counts.count);
    input_.end_step();
    flops_ += replica_.model().flops(examples) / static_cast<double>(devices_);
    ++steps_done_;
    return counts.items;
  }

  bool is_asynchronous() const override { return true; }

  UpdateGuard read_guard() override {
    const Json reply = worker_.call({{"command", "read_guard"}});
    return {.gradient_norm = number_in(reply, "gradient_norm"),
            .skipped_in_a_row = number_in(reply, "skipped_in_a_row"),
            .skipped = number_in(reply, "skipped")};
  }

  Totals take_totals() override { return totals_in(worker_.call({{"command", "take_totals"}})); }
  double take_flops() override { return std::exchange(flops_, 0); }

  std::optional<Measurement> evaluate(Split& split, const Features& features,
                                      const EvaluationPlan& plan) override {
    Totals totals;
    const Predictor predictor{
        [&](const Examples& examples) { return predict(std::get<TextExamples>(examples), totals); },
        [&] { return totals; }};
    return ringtrain::evaluate(predictor, split, features, plan, communicator_);
  }

  int64_t steps_done() const override { return steps_done_; }
  PlanPosition position() const override { return input_.position(); }
  std::vector<int64_t> gather_stream_offsets() override { return input_.gather_stream_offsets(); }
  const Optimizer& optimizer() const override { return optimizer_; }

  void upload_state() override {
    for_each_array("upload", [&](const Json& command, const Tensor& values) {
      worker_.call(command, values);
    });
  }

  void download_state() override {
    for_each_array("download", [&](const Json& command, const Tensor& values) {
      worker_.call(command, {}, values);
    });
  }

 private:
  static Json planes_of(RowShape shape) {
    return {int64_t{PackedRows::plane_count}, shape.rows, shape.length};
  }

  /// `count` is the number of scored tokens in the whole step.
  void learn(const PackedRows& rows, int64_t micro_batch, int64_t count) {
    worker_.call({{"command", "learn"},
                  {"shape", planes_of(shape_)},
                  {"step", steps_done_},
                  {"micro_batch", micro_batch},
                  {"is_last", micro_batch + 1 == rows.micro_batches()},
                  {"count", count},
                  {"learning_rate", optimizer_.learning_rate(steps_done_)}},
                 as_array(rows.micro_batch(micro_batch)));
  }

  Predictions predict(const TextExamples& examples, Totals& totals) {
    const RowShape shape = widen_to_fit(shape_, examples, devices_);
    const PackedRows rows(examples, shape);
    const int64_t cells = shape.rows * shape.length;
    std::vector<int32_t> best(rows.micro_batches() * cells);
    for (int64_t index = 0; index < rows.micro_batches(); ++index) {
      totals += totals_in(worker_.call({{"command", "predict"}, {"shape", planes_of(shape)}},
                                       as_array(rows.micro_batch(index)),
                                       as_array(best).slice(index * cells, {cells})));
    }
    return {.classes = rows.unpack(best)};
  }

  /// Gives each weight, and each array of the optimizer, with the command that names it.
  void for_each_array(const char* verb,
                      const std::function<void(const Json&, const Tensor&)>& visit) const {
    const OptimizerState& state = optimizer_.state();
    for (const Parameter& parameter : replica_.parameters().all()) {
      const auto command = [&](const std::string& slot, const Shape& shape) {
        return Json{
            {"command", verb}, {"name", parameter.name}, {"slot", slot}, {"shape", shape.sizes()}};
      };
      visit(command("weight", parameter.shape), parameter.values());
      for (const std::string& slot : state.names()) {
        visit(command(slot, OptimizerState::shape_of(slot, parameter)),
              state.parts_of(slot, parameter).at(0).values);
      }
    }
  }

  JaxWorker& worker_;
  Replica& replica_;
  Communicator& communicator_;
  int64_t devices_;
  RowShape shape_;
  int64_t steps_done_;
  double flops_ = 0;
  /// It holds the schedule and the state for checkpoints, and never updates.
  Optimizer optimizer_;
  InputPipeline input_;
};

}  // namespace

std::unique_ptr<Engine> make_jax_engine(JaxWorker& worker, const EngineParts& parts) {
  return std::make_unique<JaxEngine>(worker, parts);
}

}  // namespace ringtrain
