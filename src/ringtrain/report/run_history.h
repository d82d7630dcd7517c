#pragma once

#include <map>
#include <string>
#include <vector>

#include "ringtrain/core/files.h"
#include "ringtrain/html/plot.h"

namespace ringtrain {

/// A run's settings and metrics, read from its output folder. The run may still be in progress.
struct RunHistory {
  /// Refuses a folder that has no run.
  explicit RunHistory(const Path& folder);

  using Facts = std::map<std::string, std::string>;
  using Curves = std::map<std::string, std::vector<PlotPoint>>;  ///< By metric, over steps

  std::string name;
  /// As in run.json, or `killed` if no job is left to finish a running one. It is `unknown` if an
  /// older release wrote the file.
  std::string state;
  std::string reason;
  /// The command lines with other settings that trained earlier steps, by their last step.
  std::vector<std::pair<int64_t, std::string>> earlier_command_lines;
  Facts settings;
  Facts hparams;
  Facts versions;
  std::string command_line;
  Curves train;
  Curves eval;
  std::vector<std::vector<int64_t>> confusion;  ///< Of the last evaluation
};

/// One HTML page that compares all the runs.
std::string run_page(const std::vector<RunHistory>& runs);

}  // namespace ringtrain
