#include "ringtrain/comm/watchdog/watchdog.h"

#include <algorithm>

#include "ringtrain/comm/watchdog/abort.h"
#include "ringtrain/comm/watchdog/stall_report.h"
#include "ringtrain/core/log.h"

namespace ringtrain {
namespace {

// These are fractions of time_scale().
constexpr double check_interval = 0.05;
constexpr double answer_lifetime = 0.3;
constexpr double warn_after = 0.5;

}  // namespace

void Watchdog::reset() {
  since_watch_.restart();
  waited_ = checked_at_ = 0;
  warned_ = saw_work_ = false;
  first_check_.reset();
  answers_.clear();
}

void Watchdog::watch(std::string_view label) {
  // A longer gap means that this rank was suspended, as all are when a scheduler preempts the job.
  constexpr double max_gap_seconds = 0.5;
  const double seconds = std::min(since_watch_.seconds(), max_gap_seconds);
  since_watch_.restart();
  watch(label, seconds);
}

void Watchdog::watch(std::string_view label, double seconds) {
  waited_ += seconds;
  read_control_messages(label);
  if (only_answers_ || time_scale() <= 0) return;

  if (timeout_ > 0 && waited_ >= timeout_) {
    abort_job(transport_, concat(report(label), advice_->empty() ? "" : "\n", *advice_),
              exit_failed);
  }
  if (waited_ >= warn_after * time_scale() && !warned_) {
    warned_ = true;
    const std::string end =
        concat("\nThe job ends if this lasts for ", duration(timeout_), " (", timeout_name_, ").");
    print_diagnostic(concat("warning: ", report(label), timeout_ > 0 ? end : ""));
  }
  check_liveness_if_due();
}

double Watchdog::time_scale() const {
  if (warning_.value_or(0) <= 0) return timeout_;
  return timeout_ > 0 ? std::min(timeout_, *warning_ / warn_after) : *warning_ / warn_after;
}

void Watchdog::keep_alive() {
  worked_ = true;
  constexpr double poll_interval_seconds = 0.005;
  if (since_keep_alive_.seconds() < poll_interval_seconds) return;
  since_keep_alive_.restart();
  read_control_messages("");
}

void Watchdog::read_control_messages(std::string_view label) {
  // Long work can contain waits of its own, for example for a GPU. A check that is read during such
  // a wait must still be answered with `working`.
  const ControlMessage::Kind answer =
      worked_ ? ControlMessage::Kind::working : ControlMessage::Kind::waiting;
  while (auto message = transport_.receive_control()) {
    switch (message->kind) {
      case ControlMessage::Kind::liveness_check:
        transport_.send_control({message->peer, answer, std::string(label)});
        worked_ = false;
        if (message->peer < transport_.placement().rank) reset();
        break;
      case ControlMessage::Kind::waiting:
        answers_[message->peer] = {waited_, std::move(message->text)};
        break;
      case ControlMessage::Kind::working:
        // A first check must still reach all ranks, or the rest would start their own.
        saw_work_ = true;
        if (!first_check_) reset();
        break;
      case ControlMessage::Kind::aborting:
        wait_for_abort_by(message->peer, transport_);
    }
  }
}

void Watchdog::check_liveness_if_due() {
  if (first_check_) return advance_first_check();
  // Rank 0 starts first, so the others usually receive its check before they send one.
  const bool starts_late = checked_at_ == 0 && transport_.placement().rank > 0;
  if (waited_ - checked_at_ < (starts_late ? 2.5 : 1) * check_interval * time_scale()) return;
  checked_at_ = waited_;
  Announcement check(transport_, ControlMessage::Kind::liveness_check);
  if (starts_late) {
    first_check_.emplace(check).send_round();
  } else {
    while (!check.done()) check.send_round();
  }
}

// The rounds are spread over one interval, which gives a lower rank's check time to arrive.
void Watchdog::advance_first_check() {
  if (!first_check_->done()) {
    if (waited_ - checked_at_ < check_interval * time_scale() / first_check_->rounds()) return;
    checked_at_ = waited_;
    first_check_->send_round();
  } else if (saw_work_) {
    reset();
  } else {
    first_check_.reset();
  }
}

std::string Watchdog::report(std::string_view label) const {
  const Placement& placement = transport_.placement();
  std::vector<std::optional<std::string>> labels(placement.size());
  labels[placement.rank] = label;
  for (const auto& [rank, answer] : answers_) {
    if (waited_ - answer.received_at <= answer_lifetime * time_scale()) labels[rank] = answer.label;
  }
  return report_stall(placement, labels, waited_);
}

}  // namespace ringtrain
