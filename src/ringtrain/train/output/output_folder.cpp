#include "ringtrain/train/output/output_folder.h"

#include <algorithm>
#include <thread>

#include "ringtrain/checkpoint/checkpoint_folder.h"
#include "ringtrain/comm/agreement.h"
#include "ringtrain/train/output/hypertune.h"
#include "ringtrain/train/output/run_record.h"

namespace ringtrain {
namespace {

constexpr const char* stop_marker = "stopped";

/// For writes that are not worth a running job.
void warn_if_fails(Log& log, const std::function<void()>& write) {
  try {
    write();
  } catch (const std::exception& error) {
    log.warn(error.what());
  }
}

void record_failure(const Path& claim, const std::string& reason) {
  Log silent(false);  // The reason is printed anyway, and it may be a full disk.
  warn_if_fails(silent, [&] {
    if (exists(claim)) record_run_state(claim.parent_path(), "failed", reason);
  });
}

}  // namespace

OutputFolder::OutputFolder(const TrainSettings& settings, Communicator& communicator, Log& log)
    : settings_(settings), path_(settings.output_dir), communicator_(communicator), log_(log) {
  on_first_rank(communicator_, "claiming the output folder", [&] {
    std::error_code unreachable;
    created_ = !exists(path_, unreachable);
    make_folder(path_);
    claim_.emplace(path_, log, [&] { communicator_.keep_alive(); });
    remove(path_ / stop_marker);
  });
}

OutputFolder::~OutputFolder() {
  pruning_ = {};  // Waits for it, while the folder is still ours.
  std::error_code not_ours_or_not_empty;
  const bool is_ours = created_ && exists(claim_->path(), not_ours_or_not_empty);
  claim_.reset();
  if (is_ours) remove(path_, not_ours_or_not_empty);
}

void OutputFolder::write_on_first_rank(const std::string& label,
                                       const std::function<void()>& write) {
  on_first_rank(communicator_, label, [&] {
    claim_->check();
    write();
  });
}

void OutputFolder::begin_at(int64_t step, const std::string& problem) {
  last_evaluation_ = std::stoll(ask_first_rank(communicator_, "opening metrics.jsonl", [&] {
    claim_->check();
    clear_damaged_files(path_, step);
    const auto losses = metrics_.emplace(path_, problem, step).history("loss");
    return std::to_string(losses.empty() ? 0 : losses.rbegin()->first);
  }));
  prune();
  write_on_first_rank("writing metrics.jsonl", [&] { flush_metrics(); });
  advise_resuming_from(step);
}

void OutputFolder::describe_run(const std::function<void()>& write) {
  retry_failed_writes("writing run.json", write, [] {});
  is_described_ = true;
  // Whichever rank reports the abort also records it.
  const Path claim =
      ask_first_rank(communicator_, "sharing the claim", [&] { return claim_->path().string(); });
  communicator_.on_abort([claim](const std::string& reason) { record_failure(claim, reason); });
}

bool OutputFolder::has_stopped_improving(const EarlyStopping& rule,
                                         const std::optional<Measurement>& latest) {
  if (!rule.steps) return false;
  int32_t due = 0;
  if (metrics_) {
    std::map<int64_t, double> history = metrics_->history(rule.metric);
    for (const auto& [name, value] : latest ? latest->scalars() : Scalars()) {
      if (name == rule.metric) history[latest->step] = value;
    }
    const bool was_due = !latest && metrics_->history("stopped_early").contains(last_evaluation_);
    due = (latest ? rule.is_due(history) : was_due) ? 1 : 0;
  }
  communicator_.broadcast({&due, 1}, 0, "deciding whether to stop early");
  return due != 0;
}

void OutputFolder::record(const Measurement& measurement) {
  if (measurement.split == Measurement::Split::eval) last_evaluation_ = measurement.step;
  write_on_first_rank(concat("logging step ", measurement.step), [&] {
    metrics_->add(measurement);
    flush_metrics();
  });
}

void OutputFolder::flush_metrics() {
  try {
    metrics_->flush();
    if (std::exchange(metrics_are_behind_, false)) log_.info("the missing metrics are now written");
  } catch (const WriteError& error) {
    if (std::exchange(metrics_are_behind_, true)) return;
    log_.warn(error.what(), "\nTraining continues, and the metrics will be written later.");
  }
}

double OutputFolder::save(int64_t step, const std::function<void(const Path&)>& write,
                          const std::function<void()>& assist) {
  const auto write_all = [&] {
    flush_metrics();
    metrics_->sync();
    write(checkpoint_path(path_, step));
    flush_metrics();  // If the disk has only just got space, this closes the gap before the step.
  };
  const double lost = retry_failed_writes(concat("saving step ", step), write_all, assist);
  since_save_.restart();
  advise_resuming_from(step);
  return lost;
}

void OutputFolder::begin_save(int64_t step, const std::function<void(const Path&)>& start) {
  const auto sync_and_start = [&] {
    flush_metrics();
    metrics_->sync();
    start(checkpoint_path(path_, step));
  };
  retry_failed_writes(concat("saving step ", step), sync_and_start, [] {});
}

void OutputFolder::end_save(int64_t step) {
  write_on_first_rank(concat("saving step ", step), [&] {
    flush_metrics();
    wait_for_pruning();
    pruning_ = std::async(std::launch::async, prune_checkpoints, path_,
                          settings_.keep_checkpoint_max, dev_losses());
  });
  since_save_.restart();
  advise_resuming_from(step);
}

double OutputFolder::retry_failed_writes(const std::string& label,
                                         const std::function<void()>& write,
                                         const std::function<void()>& assist) {
  wait_for_pruning();
  // Waiting longer than the unsaved steps took would cost more than taking them again.
  const double patience = settings_.save_retry_secs
                              ? static_cast<double>(*settings_.save_retry_secs)
                              : std::clamp(since_save_.seconds(), 30.0, 600.0);
  std::optional<Stopwatch> failing;
  for (const Stopwatch all_attempts;;) {
    const double lost = all_attempts.seconds();
    std::exception_ptr failure;
    try {
      if (claim_) {
        claim_->check();
        write();
      }
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    assist();
    const auto judge = [&]() -> std::string {
      try {
        if (failure) std::rethrow_exception(failure);
        if (failing) log_.info(label, " has now succeeded");
        return "done";
      } catch (const WriteError& error) {
        claim_->check();
        const bool is_first = !failing;
        if (is_first) failing.emplace();
        make_room_and_wait(error, is_first ? 0 : failing->seconds(), patience);
        return "again";
      } catch (const Error& error) {
        claim_->check();  // The advice would be wrong for a lost folder.
        fail(error.what(), '\n', advice_);
      }
    };
    if (ask_first_rank(communicator_, label, judge) == "done") return lost;
  }
}

void OutputFolder::make_room_and_wait(const WriteError& failure, double waited, double patience) {
  const int64_t keep = settings_.keep_checkpoint_max;
  const size_t before = list_checkpoints(path_).size();
  // The next checkpoint would push the oldest one out anyway.
  if (keep > 1) warn_if_fails(log_, [&] { prune_checkpoints(path_, keep - 1, dev_losses()); });
  const size_t left = list_checkpoints(path_).size();
  if (left < before) {
    log_.warn(failure.what(), "\nTrying again without the oldest checkpoint.");
    return;
  }
  if (waited >= patience) {
    fail(failure.what(),
         left > 1 ? "\nA lower --keep_checkpoint_max frees space when the run resumes." : "", '\n',
         advice_);
  }
  if (waited == 0) log_.warn(failure.what(), "\nTrying again for ", duration(patience), ".");
  const double pause = std::min(std::clamp(waited / 2, 0.1, 30.0), patience - waited);
  for (const Stopwatch paused; paused.seconds() < pause; communicator_.keep_alive()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void OutputFolder::write_once(const std::string& label,
                              const std::function<void(const Path&)>& write) {
  retry_failed_writes(label, [&] { write(path_); }, [] {});
}

void OutputFolder::wait_for_pruning() {
  if (pruning_.valid()) warn_if_fails(log_, [&] { pruning_.get(); });
}

void OutputFolder::prune() {
  write_on_first_rank("pruning checkpoints", [&] {
    wait_for_pruning();
    warn_if_fails(log_,
                  [&] { prune_checkpoints(path_, settings_.keep_checkpoint_max, dev_losses()); });
  });
}

void OutputFolder::report_objective(const Measurement& evaluation) {
  if (!claim_ || settings_.hypertune_objective.empty()) return;
  warn_if_fails(log_, [&] { report_to_hypertune(settings_.hypertune_objective, evaluation); });
}

void OutputFolder::mark_finished() {
  const auto write = [&] {
    metrics_->flush();
    record_run_state(path_, "finished", "");
  };
  retry_failed_writes("writing the result", write, [] {});
}

void OutputFolder::mark_stopped(const std::string& reason) {
  write_on_first_rank("stopping", [&] {
    flush_metrics();
    // Not atomically, because an empty file is enough, and a full disk usually takes one.
    warn_if_fails(log_, [&] { append_to_file(path_ / stop_marker, reason + '\n'); });
    warn_if_fails(log_, [&] { record_run_state(path_, "stopped", reason); });
  });
}

void OutputFolder::mark_failed(const std::string& reason) const {
  if (claim_ && is_described_) record_failure(claim_->path(), reason);
}

void OutputFolder::advise_resuming_from(int64_t step) {
  advice_ = step == 0 ? "There is no checkpoint yet."
                      : concat("The last checkpoint is ", checkpoint_path(path_, step).string(),
                               ". Run the same command to resume.");
  communicator_.set_stall_advice(advice_);
}

}  // namespace ringtrain
