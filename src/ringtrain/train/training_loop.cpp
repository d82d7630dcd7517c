#include "ringtrain/train/training_loop.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/core/integers.h"
#include "ringtrain/device/data_sheets.h"
#include "ringtrain/train/output/checkpoint_saver.h"
#include "ringtrain/train/output/progress.h"
#include "ringtrain/train/stop_vote.h"

namespace ringtrain {
namespace {

constexpr int max_skipped_in_a_row = 10;
constexpr const char* divergence_fix =
    "Lower learning_rate_constant, raise learning_rate_warmup_steps, or set clip_grad_norm.";

std::string describe(const Parameters& parameters) {
  const int64_t frozen = parameters.frozen_count();
  return concat(
      grouped(parameters.count() + frozen), " parameters",
      frozen > 0 ? concat(", of which ", grouped(parameters.count()), " are trained") : "");
}

class Loop : private PreparedRun {
 public:
  Loop(const PreparedRun& run, Communicator& communicator, const StopSignals& signals, Log& log)
      : PreparedRun(run),
        state_(experiment.state),
        log_(log),
        vote_(communicator, signals, settings.save_checkpoints_secs),
        saver_(replica, engine.optimizer().state(), experiment.dataset.vocabulary, folder,
               communicator, log),
        display_(log, unit(), share_done()),
        stopped_early_(folder.has_evaluated(step()) &&
                       folder.has_stopped_improving(settings.early_stopping, std::nullopt)) {}

  std::optional<Measurement> run() try {
    folder.describe_run([&] { write_record(!finished()); });
    introduce();
    if (!finished()) engine.warm_up();
    display_.restart_clock();
    for (;;) {
      // The save comes first, and moves on during the evaluation, which may be long.
      if (finished() || (every(settings.local_eval_frequency) && !folder.has_evaluated(step()))) {
        const std::optional<Measurement> result = evaluate_dev_set();
        if (result && finished()) {
          folder.mark_finished();
          return result;
        }
      }
      if (stopping()) break;
      take_step();
      if (finished() || every(settings.log_step_count_steps)) report();
      if (finished() || stopping()) {
        save();
      } else if (scheduled_save_is_due()) {
        save_and_go_on();
      } else if (!has_reserved_ && settings.background_saves && a_save_is_near()) {
        has_reserved_ = true;
        saver_.reserve_snapshot();
      }
      advance_save();
    }
    save();
    folder.mark_stopped(vote_.stop_reason());
    log_.info("stopped at step ", grouped(step()), " (", vote_.stop_reason(), "). ",
              folder.advice());
    return std::nullopt;
  } catch (const SharedError&) {
    saver_.finish();  // Every rank is here, so the save in flight need not be lost.
    throw;
  }

 private:
  int64_t step() const { return engine.steps_done(); }
  bool every(int64_t period) const { return period > 0 && step() % period == 0; }
  bool stopping() const { return !vote_.stop_reason().empty(); }
  bool finished() const {
    if (stopped_early_) return true;
    return settings.epochs ? engine.position().epoch >= *settings.epochs
                           : step() >= settings.train_steps;
  }

  double epochs_done() const {
    const auto [epoch, offset] = engine.position();
    return epoch + static_cast<double>(offset) / experiment.dataset.train->size();
  }
  double share_done() const {
    return settings.epochs ? epochs_done() / *settings.epochs
                           : static_cast<double>(step()) / settings.train_steps;
  }
  const char* unit() const {
    return std::holds_alternative<ImageFeatures>(state_.features) ? "images" : "tokens";
  }

  void introduce() {
    if (finished()) {
      const char* limit = settings.epochs ? "raise --epochs." : "raise --train_steps.";
      log_.info("this run is finished. To continue, ",
                stopped_early_ ? "leave out early stopping." : limit);
      return;
    }
    log_.info(
        state_.hparams_set, " (", describe(replica.parameters()), ") on ", state_.problem, ", ",
        grouped(batching.total), ' ', unit(), " per step",
        batching.micro_batches > 1 ? concat(" in ", batching.micro_batches, " micro-batches") : "",
        settings.device.strategy == Strategy::mirrored ? ""
                                                       : ", " + name_of(settings.device.strategy));
  }

  void take_step() {
    const Stopwatch watch;
    vote_.open(step() + 1);
    const int64_t items = engine.step();
    vote_.close();
    display_.add(items, watch.seconds());
    display_.draw(step(), share_done());
    if (!engine.is_asynchronous()) check_gradients();
  }

  // The ranks have the same gradients, and so come to the same conclusion.
  UpdateGuard check_gradients() {
    const UpdateGuard guard = engine.read_guard();
    if (guard.skipped_in_a_row >= max_skipped_in_a_row) {
      diverged(concat("the gradients of the last ", guard.skipped_in_a_row, " steps were"));
    }
    return guard;
  }

  [[noreturn]] void diverged(const std::string& what) {
    saver_.finish();
    throw SharedError(concat("training has diverged: at step ", grouped(step()), ' ', what,
                             " not finite.\n", divergence_fix, '\n', folder.advice()),
                      exit_failed);
  }

  void report() {
    const Stopwatch waiting_for_device;
    const UpdateGuard guard = check_gradients();
    state_.unreported += engine.take_totals();
    display_.add(0, waiting_for_device.seconds());
    const double skipped = guard.skipped - std::exchange(skipped_before_, guard.skipped);
    Measurement line{.split = Measurement::Split::train,
                     .step = step(),
                     .totals = std::exchange(state_.unreported, {}),
                     .extras = {{"learning_rate", engine.optimizer().learning_rate(step() - 1)},
                                {"gradient_norm", guard.gradient_norm},
                                {"skipped_steps", skipped},
                                {"epoch", epochs_done()},
                                {"items_per_second", display_.items_per_second()}},
                     .features = state_.features};
    std::string results = "loss " + fixed(line.loss(), 3);
    if (has_documents(state_.features)) results += ", perplexity " + fixed(line.perplexity(), 2);
    if (const double mfu = take_mfu(); mfu > 0) {
      line.extras.emplace_back("mfu", mfu);
      results += concat(", MFU ", fixed(100 * mfu, 1), '%');
    }
    folder.record(line);
    display_.report(step(), share_done(), results);
    if (skipped > 0) {
      log_.warn("skipped ", counted(std::llround(skipped), "step"),
                " whose gradients were not finite.");
    }
  }

  /// This rank's model FLOPs utilization since the last report. Zero if it is not known.
  double take_mfu() {
    const double flops = engine.take_flops();
    const std::optional<double> peak =
        settings.peak_tflops > 0 ? settings.peak_tflops * 1e12
                                 : data_sheet_peak(replica.backend().info().name, state_.precision,
                                                   settings.device.allow_tf32);
    return peak ? flops / display_.seconds() / *peak : 0;
  }

  /// Whether half of the time or of the steps until a save have passed, and the run outlasts it.
  bool a_save_is_near() const {
    if (vote_.save_half_due()) return true;
    const int64_t period = settings.save_checkpoints_steps;
    if (period == 0 || step() % period < period / 2) return false;
    return share_done() * static_cast<double>(round_up(step(), period) + 1) <
           static_cast<double>(step()) + 1e-6;
  }

  bool scheduled_save_is_due() {
    // Weights that give non-finite gradients must not push good checkpoints out.
    return (every(settings.save_checkpoints_steps) || vote_.save_due()) &&
           check_gradients().skipped_in_a_row == 0;
  }

  /// Returns when this step's checkpoint is on disk.
  void save() {
    const ProfilerRange range(replica.backend(), "checkpoint");
    state_.step == step() ? saver_.finish() : saver_.save(state_at_this_step());
    vote_.restart_save_interval();
  }

  void save_and_go_on() {
    if (!settings.background_saves) return save();
    const ProfilerRange range(replica.backend(), "checkpoint");
    saver_.save_in_background(state_at_this_step());
    vote_.restart_save_interval();
  }

  void advance_save() {
    saver_.advance();
    vote_.expect_saves_of(saver_.expected_seconds());
  }

  const RunState& state_at_this_step() {
    engine.download_state();
    state_.unreported += engine.take_totals();
    state_.step = step();
    state_.position = engine.position();
    state_.stream_offsets = engine.gather_stream_offsets();
    return state_;
  }

  std::optional<Measurement> evaluate_dev_set() {
    // An evaluation that runs out of memory does so the first time, and must not cost the save.
    if (std::exchange(is_first_evaluation_, false)) saver_.finish();
    const auto measure = [&] {
      // A run ends with the whole dev set.
      const EvaluationPlan plan{batching, finished() ? std::nullopt : settings.eval_steps, [&] {
                                  advance_save();
                                  return stopping() || vote_.wants_to_stop();
                                }};
      auto found = engine.evaluate(*experiment.dataset.dev, state_.features, plan);
      if (found) found->step = step();
      return found;
    };
    std::optional<Measurement> found = measure();
    if (found && !finished() && folder.has_stopped_improving(settings.early_stopping, found)) {
      log_.info("stopping early: ", settings.early_stopping.metric, " has not improved by ",
                settings.early_stopping.delta, " in ",
                counted(*settings.early_stopping.steps, "step"));
      stopped_early_ = true;
      save();
      if (settings.eval_steps) found = measure();
    }
    if (!found) {
      vote_.open(step());  // Find out which rank asked to stop, and why.
      vote_.close();
      return std::nullopt;
    }
    Measurement& result = *found;
    if (stopped_early_) result.extras.emplace_back("stopped_early", 1);
    if (!std::isfinite(result.loss())) diverged("the loss on the dev set is");
    if (!folder.has_evaluated(step())) folder.record(result);
    folder.report_objective(result);
    folder.prune();
    if (!finished()) log_.info(result.text());
    return result;
  }

  RunState& state_;  ///< Its step and position are those of the last save.
  Log& log_;
  StopVote vote_;
  CheckpointSaver saver_;
  ProgressDisplay display_;
  bool stopped_early_;
  bool has_reserved_ = false;
  bool is_first_evaluation_ = true;
  double skipped_before_ = 0;
};

}  // namespace

std::optional<Measurement> run_training_loop(const PreparedRun& run, Communicator& communicator,
                                             const StopSignals& signals, Log& log) {
  return Loop(run, communicator, signals, log).run();
}

}  // namespace ringtrain
