#pragma once

#include <array>
#include <optional>

#include "ringtrain/core/hparams.h"

namespace ringtrain {

struct Trial {
  /// `stopped` means that the median rule stopped the trial early.
  enum class State : uint8_t { pending, running, completed, stopped, failed };
  static constexpr std::array<std::string_view, 5> state_names{"pending", "running", "completed",
                                                               "stopped", "failed"};
  /// Why a trial failed: by its own values, by the disk, or by being ended from outside.
  enum class Cause : uint8_t { unknown, values, storage, interrupted };
  static constexpr std::array<std::string_view, 4> cause_names{"unknown", "values", "storage",
                                                               "interrupted"};

  /// This trial, ready to be started again.
  Trial as_pending() const { return {.id = id, .hparams = hparams, .was_retried = was_retried}; }
  bool has_ended() const { return state >= State::completed; }
  std::string state_name() const { return std::string(state_names[static_cast<size_t>(state)]); }
  /// "name=value,name=value"
  std::string assignments() const {
    std::string text;
    for (const auto& [name, value] : hparams)
      text.append(text.empty() ? "" : ",").append(name).append("=").append(to_string(value));
    return text;
  }

  int64_t id = 0;  ///< From 1
  HParams::Values hparams;
  State state = State::pending;
  std::optional<double> objective;  ///< Of a trial that has completed or was stopped
  std::string error;
  std::string handle;  ///< The id by which its TrialRunner finds it
  Cause cause = Cause::unknown;
  bool was_retried = false;  ///< Whether it has been started again after a failure
};

}  // namespace ringtrain
