#include "ringtrain/train/stop_vote.h"

#include <algorithm>

namespace ringtrain {
namespace {

// The first reason that has a vote is reported, so a cancellation is never mistaken for a warning.
constexpr auto reasons = [] {
  std::array<std::string_view, stop_signals.size() + 1> names;
  std::ranges::transform(stop_signals, names.begin(), &NamedSignal::name);
  names.back() = "time limit";
  return names;
}();

}  // namespace

StopVote::StopVote(Communicator& communicator, const StopSignals& signals, double save_interval)
    : communicator_(communicator), signals_(signals), save_interval_(save_interval) {}

void StopVote::open(int64_t step) {
  const std::string_view reason = own_reason();
  for (size_t i = 0; i < reasons.size(); ++i) votes_[i] = reasons[i] == reason ? 1 : 0;
  votes_.back() = save_interval_ > 0 && since_save_.seconds() >= save_interval_ ? 1 : 0;
  votes_[reasons.size()] =
      save_interval_ > 0 && since_save_.seconds() >= save_interval_ / 2 ? 1 : 0;
  since_open_.restart();
  ticket_ = communicator_.start_allreduce(
      Tensor::borrow(votes_.data(), DType::int64, {std::ssize(votes_)}),
      AllreduceAlgorithm::automatic, concat("step ", step));
}

void StopVote::close() {
  communicator_.wait(ticket_);
  longest_step_ = std::max(longest_step_, since_open_.seconds());
  for (size_t i = 0; i < reasons.size() && stop_reason_.empty(); ++i) {
    if (votes_[i] > 0) stop_reason_ = reasons[i];
  }
}

std::string_view StopVote::own_reason() const {
  if (const auto signal = signals_.received()) return *signal;
  if (!time_granted_) return {};
  // There must be time for one more step and for the save, even if both are slower than before.
  const double reserve =
      std::clamp(*time_granted_ / 10, 0.0, 60.0) + 3 * longest_step_ + 2 * save_seconds_;
  return since_start_.seconds() + reserve >= *time_granted_ ? reasons.back() : "";
}

}  // namespace ringtrain
