#include <utility>

#include "ringtrain/train/engine.h"
#include "ringtrain/train/straggler_watch.h"

namespace ringtrain {
namespace {

class NativeEngine final : public Engine {
 public:
  NativeEngine(const EngineParts& parts, Log& log)
      : replica_(parts.replica),
        communicator_(parts.communicator),
        log_(log),
        must_check_recompute_(parts.device.recompute),
        trainer_(replica_, communicator_, parts.examples, parts.plan,
                 OptimizerSettings(parts.state.hparams), parts.device),
        stragglers_(replica_.backend(), communicator_, log) {}

  int64_t step() override {
    const int64_t items = stragglers_.step(trainer_);
    if (std::exchange(must_check_recompute_, false) && replica_.recomputed_blocks() == 0) {
      log_.warn("--recompute has no effect, because this model marks no blocks.");
    }
    return items;
  }

  bool is_asynchronous() const override { return !replica_.backend().info().host_memory; }

  UpdateGuard read_guard() override {
    trainer_.synchronize();
    return trainer_.optimizer().read_guard();
  }

  Totals take_totals() override { return trainer_.take_totals(); }
  double take_flops() override { return trainer_.take_flops(); }

  std::optional<Measurement> evaluate(Split& split, const Features& features,
                                      const EvaluationPlan& plan) override {
    trainer_.synchronize();
    return ringtrain::evaluate(replica_, split, features, plan, communicator_);
  }

  int64_t steps_done() const override { return trainer_.steps_done(); }
  PlanPosition position() const override { return trainer_.position(); }
  std::vector<int64_t> gather_stream_offsets() override { return trainer_.gather_stream_offsets(); }
  const Optimizer& optimizer() const override { return trainer_.optimizer(); }

 private:
  Replica& replica_;
  Communicator& communicator_;
  Log& log_;
  bool must_check_recompute_;
  Trainer trainer_;
  StragglerWatch stragglers_;
};

}  // namespace

std::unique_ptr<Engine> make_native_engine(const EngineParts& parts, Log& log) {
  return std::make_unique<NativeEngine>(parts, log);
}

}  // namespace ringtrain
