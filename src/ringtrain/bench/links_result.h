#pragma once

#include "ringtrain/health/suspects.h"

namespace ringtrain {

/// What `bench links` has found, in each of its forms.
struct LinksResult {
  Diagnosis diagnosis;
  std::vector<Suspect> suspects = suspects_in(diagnosis);
  DiagnosisSettings settings;
  std::string precision;
  std::string date;
  double seconds = 0;

  /// "4 nodes over MPI: 6 pairs in 3 rounds"
  std::string summary() const;
  /// The suspects and the option that avoids them, or that there are none.
  std::string verdict() const;
  /// A row of headings, and a row for each node. In a large job, a row of medians stands for the
  /// nodes that are not suspects, unless `in_full` is set.
  std::vector<std::vector<std::string>> table(bool in_full) const;

  std::string text() const;
  std::string json() const;
  std::string html() const;
};

}  // namespace ringtrain
