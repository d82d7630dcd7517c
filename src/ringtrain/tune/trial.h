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
};

}  // namespace ringtrain
