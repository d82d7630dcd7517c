#include "ringtrain/train/output/output_folder.h"

#include "ringtrain/checkpoint/checkpoint_folder.h"
#include "ringtrain/comm/agreement.h"

namespace ringtrain {
namespace {

constexpr const char* stop_marker = "stopped";

}  // namespace

OutputFolder::OutputFolder(Path path, Communicator& communicator, Log& log)
    : path_(std::move(path)), communicator_(communicator) {
  on_first_rank(communicator_, "claiming the output folder", [&] {
    std::error_code unreachable;
    created_ = !exists(path_, unreachable);
    make_folder(path_);
    claim_.emplace(path_, log, [&] { communicator_.keep_alive(); });
    remove(path_ / stop_marker);
  });
}

OutputFolder::~OutputFolder() {
  claim_.reset();
  std::error_code not_empty;
  if (created_) remove(path_, not_empty);
}

void OutputFolder::begin_at(int64_t step, const std::string& problem) {
  last_evaluation_ = std::stoll(ask_first_rank(communicator_, "opening metrics.jsonl", [&] {
    clear_damaged_files(path_, step);
    const auto losses = metrics_.emplace(path_, problem, step).history("loss");
    return std::to_string(losses.empty() ? 0 : losses.rbegin()->first);
  }));
  advise_resuming_from(step);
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
  if (metrics_) metrics_->append(measurement);
}

void OutputFolder::save(int64_t step, const std::function<void(const Path&)>& write,
                        const std::function<void()>& assist) {
  std::exception_ptr failure;
  try {
    if (metrics_) {
      metrics_->sync();
      write(checkpoint_path(path_, step));
    }
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  assist();
  try {
    communicator_.together(concat("saving step ", step), [&] {
      if (failure) std::rethrow_exception(failure);
    });
  } catch (const SharedError& error) {
    throw SharedError(concat(error.what(), '\n', advice_), exit_failed);
  }
  advise_resuming_from(step);
}

void OutputFolder::prune(int64_t keep) {
  if (metrics_) prune_checkpoints(path_, keep, metrics_->history("loss"));
}

void OutputFolder::mark_stopped(const std::string& reason) {
  on_first_rank(communicator_, "stopping", [&] { write_file(path_ / stop_marker, reason + '\n'); });
}

void OutputFolder::advise_resuming_from(int64_t step) {
  advice_ = step == 0 ? "There is no checkpoint yet."
                      : concat("The last checkpoint is ", checkpoint_path(path_, step).string(),
                               ". Run the same command to resume.");
  communicator_.set_stall_advice(advice_);
}

}  // namespace ringtrain
