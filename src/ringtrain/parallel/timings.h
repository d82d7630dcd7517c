#pragma once

#include "ringtrain/comm/communicator.h"

namespace ringtrain {

/// Every rank's values, one rank after the other.
std::vector<double> of_every_rank(const std::vector<double>& own, Communicator& communicator);
/// The same on rank 0 only, which costs far less in a large job. The others get an empty list.
std::vector<double> gather_timings(const std::vector<double>& own, Communicator& communicator);
/// The largest over the ranks, element by element.
std::vector<double> largest(const std::vector<double>& own, Communicator& communicator);

}  // namespace ringtrain
