#include "ringtrain/tune/controller.h"

#include <algorithm>
#include <cmath>
#include <thread>
#include <utility>

#include "ringtrain/core/quoting.h"
#include "ringtrain/tune/failures.h"

namespace ringtrain {
namespace {

using State = Trial::State;

std::vector<Trial> trials_in(const Study& study, State state) {
  std::vector<Trial> trials = study.trials();
  std::erase_if(trials, [&](const Trial& trial) { return trial.state != state; });
  return trials;
}

// On a full disk a trial cannot even write its error to its log.
bool can_write_in(const Path& folder) {
  const AtomicFile probe(folder / "probe");
  try {
    append_to_file(probe.temporary(), std::string(size_t{8} << 10, ' '));
    return true;
  } catch (const WriteError&) {
    return false;
  }
}

}  // namespace

void Controller::resume() {
  collect(/*resuming=*/true);
  for (const Trial& failed : study_.has_a_result() ? trials_to_retry(study_.trials())
                                                   : trials_in(study_, State::failed)) {
    study_.record({.id = failed.id, .hparams = failed.hparams, .was_retried = true});
  }
}

bool Controller::advance() {
  bool ended = false;
  try {
    ended = collect(/*resuming=*/false);
    stop_if_first_trials_failed();
    stop_after_run_of_failures();
    if (study_.plan().median_rule) stop_weak_trials();
  } catch (const Error&) {
    // A study that cannot continue must not leave trials behind that use up the allocation.
    if (!study_.has_a_result()) suspend();
    throw;
  }
  return start_trials() || ended;
}

void Controller::suspend() {
  const std::vector<Trial> running = trials_in(study_, State::running);
  for (const Trial& trial : running) runner_.stop(trial);
  for (const Trial& trial : running) {
    while (!runner_.end_of(trial, study_.folder_of(trial.id)))
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    study_.record(trial.as_pending());
  }
}

bool Controller::collect(bool resuming) {
  bool any = false;
  for (Trial trial : trials_in(study_, State::running)) {
    const auto end = runner_.end_of(trial, study_.folder_of(trial.id));
    if (!end) continue;
    any = true;
    const bool can_resume =
        end->kind == TrialEnd::Kind::lost || (resuming && end->kind == TrialEnd::Kind::interrupted);
    if (can_resume && !trial.objective) {
      study_.record(trial.as_pending());
      continue;
    }
    conclude(trial, *end);
    if (trial.state == State::failed) trial.cause = find_cause(trial, *end);
    study_.record(trial);
    log_.info(study_.table_row(trial),
              trial.error.empty() ? "" : "  " + printable(split(trial.error, '\n')[0]));
  }
  return any;
}

void Controller::conclude(Trial& trial, const TrialEnd& end) {
  const bool was_reported = !std::exchange(trial.error, "").empty();
  // Only the median rule gives a running trial an objective.
  if (trial.objective) {
    trial.state = State::stopped;
    return;
  }
  trial.state = State::failed;
  trial.objective.reset();
  const Path folder = study_.folder_of(trial.id);
  if (end.kind != TrialEnd::Kind::succeeded) {
    constexpr size_t lines_to_the_cause = 20;
    trial.error = concat(end.how, ". Its log ends:\n",
                         last_lines(runner_.log_of(trial, folder), lines_to_the_cause));
    return;
  }
  const std::string& tag = study_.plan().objective;
  const Curves curves(folder);
  const Curve curve = curves.find(tag);
  if (curve.empty() && !curves.tags().empty() && !study_.has_a_result() && !was_reported) {
    const std::string lack =
        concat("did not report '", tag, "'. Its tags are: ", join(curves.tags(), ", "), '.');
    study_.record({.id = trial.id, .hparams = trial.hparams, .error = "it " + lack});
    refuse("trial ", trial.id, ' ', lack,
           "\nGive one of them as --autotune_objective. If yours is right, run the same command "
           "again.");
  }
  if (curve.empty() || !std::isfinite(curve.rbegin()->second)) {
    trial.error = curve.empty() ? concat("it did not report ", tag, " in ", folder.string(), '.')
                                : concat("its last ", tag, " is not finite.");
    return;
  }
  trial.state = State::completed;
  trial.objective = curve.rbegin()->second;
}

Trial::Cause Controller::find_cause(const Trial& trial, const TrialEnd& end) const {
  const Trial::Cause stated = cause_of(trial);
  if (stated != Trial::Cause::unknown) return stated;
  if (!can_write_in(study_.folder_of(trial.id))) return Trial::Cause::storage;
  return end.kind == TrialEnd::Kind::interrupted ? Trial::Cause::interrupted : stated;
}

void Controller::stop_weak_trials() {
  const std::string& tag = study_.plan().objective;
  std::vector<Curve> others;
  for (const Trial& trial : trials_in(study_, State::completed)) {
    if (!completed_.contains(trial.id)) {
      const Curves curves(study_.folder_of(trial.id));
      completed_[trial.id] = curves.find(tag);
      compares_evaluations_ |= curves.has_evaluation_of(tag);
    }
    others.push_back(completed_[trial.id]);
  }
  for (Trial trial : trials_in(study_, State::running)) {
    if (trial.objective) continue;
    const Curves curves(study_.folder_of(trial.id));
    // Before its first evaluation, the tag would give a trial's training loss.
    if (compares_evaluations_ && !curves.has_evaluation_of(tag)) continue;
    const Curve curve = curves.find(tag);
    if (!is_below_median(curve, others, study_.plan().sampler.maximize)) continue;
    // The trial counts as running until its process or job has ended.
    if (std::isfinite(curve.rbegin()->second)) trial.objective = curve.rbegin()->second;
    study_.record(trial);
    runner_.stop(trial);
  }
}

void Controller::stop_if_first_trials_failed() {
  constexpr int64_t min_to_judge = 3;
  const int64_t enough = std::min(std::max(min_to_judge, study_.plan().parallel),
                                  study_.plan().sampler.count_trials());
  const std::vector<Trial>& all = study_.trials();
  if (study_.has_a_result() || std::ssize(all) < enough) return;
  if (std::any_of(all.begin(), all.begin() + enough,
                  [](const Trial& trial) { return trial.state != State::failed; }))
    return;
  fail("the study stops, because its first ", counted(enough, "trial"),
       " failed. Fix the cause and run it again.\nTrial 1: ", all[0].error);
}

void Controller::stop_after_run_of_failures() {
  const std::vector<Trial> run = run_of_failures(study_.trials());
  if (run.empty()) return;
  fail("the study stops, because ", run.size(),
       " trials in a row failed. Fix the cause and run the same command, which retries "
       "them.\nTrial ",
       run[0].id, ": ", run[0].error);
}

bool Controller::start_trials() {
  bool any = false;
  while (study_.count(State::running) < study_.plan().parallel) {
    const std::vector<Trial> pending = trials_in(study_, State::pending);
    if (pending.empty() && std::ssize(study_.trials()) >= study_.plan().sampler.count_trials())
      break;
    Trial trial = pending.empty() ? study_.add_trial() : pending[0];
    make_folder(study_.folder_of(trial.id));
    trial.handle = runner_.start(trial, study_.folder_of(trial.id));
    trial.state = State::running;
    study_.record(trial);
    any = true;
  }
  return any;
}

}  // namespace ringtrain
