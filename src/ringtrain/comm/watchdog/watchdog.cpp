#include "ringtrain/comm/watchdog/watchdog.h"

#include <algorithm>

#include "ringtrain/comm/watchdog/abort.h"
#include "ringtrain/comm/watchdog/stall_report.h"
#include "ringtrain/core/log.h"

namespace ringtrain {
namespace {

// As shares of patience().
constexpr double between_calls = 0.05;
constexpr double answer_lasts = 0.3;
constexpr double warn_after = 0.5;

}  // namespace

void Watchdog::reset() {
  since_watch_.restart();
  waited_ = called_at_ = 0;
  warned_ = false;
  answers_.clear();
}

void Watchdog::watch(std::string_view place) {
  // A longer gap means that this rank was suspended, as all are when a scheduler preempts the job.
  constexpr double longest_gap_seconds = 0.5;
  waited_ += std::min(since_watch_.seconds(), longest_gap_seconds);
  since_watch_.restart();
  read_notes(place);
  if (patience() <= 0) return;

  if (timeout_ > 0 && waited_ >= timeout_) {
    have_last_word(transport_, concat(report(place), advice_.empty() ? "" : "\n", advice_),
                   exit_failed);
  }
  if (waited_ >= warn_after * patience() && !warned_) {
    warned_ = true;
    const std::string end =
        concat("\nThe job ends if this lasts for ", duration(timeout_), " (--stall_timeout).");
    print_diagnostic(concat("warning: ", report(place), timeout_ > 0 ? end : ""));
  }
  call_roll_if_due();
}

double Watchdog::patience() const {
  if (warning_.value_or(0) <= 0) return timeout_;
  return timeout_ > 0 ? std::min(timeout_, *warning_ / warn_after) : *warning_ / warn_after;
}

void Watchdog::keep_alive() {
  worked_ = true;
  constexpr double seconds_between_looks = 0.005;
  if (since_keep_alive_.seconds() < seconds_between_looks) return;
  since_keep_alive_.restart();
  read_notes("");
}

void Watchdog::read_notes(std::string_view place) {
  // Long work may have waits of its own, for a GPU, and a call may happen to be read in one.
  const Note::Kind answer = worked_ ? Note::Kind::working : Note::Kind::waiting;
  while (auto note = transport_.collect()) {
    switch (note->kind) {
      case Note::Kind::roll_call:
        transport_.post({note->peer, answer, std::string(place)});
        worked_ = false;
        if (note->peer < transport_.placement().rank) reset();
        break;
      case Note::Kind::waiting:
        answers_[note->peer] = {waited_, std::move(note->text)};
        break;
      case Note::Kind::working:
        reset();
        break;
      case Note::Kind::failing:
        leave_last_word_to(note->peer, transport_);
    }
  }
}

void Watchdog::call_roll_if_due() {
  const Placement& placement = transport_.placement();
  // Higher ranks begin later, and so mostly hear a lower one's call before they make their own.
  const bool holds_back = called_at_ == 0 && placement.rank > 0;
  const double turns =
      holds_back ? 2.5 + static_cast<double>(placement.rank) / placement.size() : 1;
  if (waited_ - called_at_ < turns * between_calls * patience()) return;
  called_at_ = waited_;
  tell_all(transport_, Note::Kind::roll_call);
}

std::string Watchdog::report(std::string_view place) const {
  const Placement& placement = transport_.placement();
  std::vector<std::optional<std::string>> places(placement.size());
  places[placement.rank] = place;
  for (const auto& [rank, answer] : answers_) {
    if (waited_ - answer.heard_at <= answer_lasts * patience()) places[rank] = answer.place;
  }
  return report_stall(placement, places, waited_);
}

}  // namespace ringtrain
