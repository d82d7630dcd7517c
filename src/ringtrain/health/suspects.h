#pragma once

#include "ringtrain/health/diagnosis.h"

namespace ringtrain {

/// A confirmed fault, in the words of an administrator.
struct Suspect {
  /// "sending", "receiving", "link" for both, "latency", "pair", "group" or "device"
  std::string kind;
  std::vector<std::string> hosts;  ///< The nodes to avoid
  /// The other end of a slow pair. Avoiding either node avoids their link, so it is among `hosts`
  /// only if the job has no third node to tell a node's fault from the pair's.
  std::string peer;
  std::vector<int> ranks;
  std::string reason;  ///< A sentence that names the nodes, without its full stop
};

std::vector<Suspect> suspects_in(const Diagnosis& diagnosis);

/// The value for sbatch's --exclude.
std::string exclude_list(const std::vector<Suspect>& suspects);

/// A figure with three significant digits, and no exponent: 0.00956, 12.5, 1250.
std::string three_digits(double value);

}  // namespace ringtrain
