#pragma once

#include "ringtrain/comm/async/call.h"
#include "ringtrain/comm/async/task.h"
#include "ringtrain/comm/communicator.h"
#include "ringtrain/comm/point_to_point.h"

/// The Communicator's exchanges as tasks. Their arguments must outlive them.
namespace ringtrain {

/// The tags of point-to-point routes. Tag 0 belongs to Communicator::sendrecv().
inline constexpr int adasum_tag = 1;
inline constexpr int header_tag = 2;
inline constexpr int first_data_tag = 3;

std::function<bool()> finished(const Communicator& communicator, Communicator::Ticket ticket);
Task transfer(Communicator& communicator, PointToPoint::Direction direction, Tensor values,
              int peer, int tag);

/// Runs a collective on arrays in host memory.
Task run_on_hosts(Communicator& communicator, const Call& call);
/// Runs all-reduces at the same time, and fuses the small ones.
Task allreduce_together(Communicator& communicator, std::span<const SharedRequest> requests);
/// Ends the job if the ranks' calls differ, because NCCL would hang or give wrong results.
Task compare_on_hosts(Communicator& communicator, const Call& call);

}  // namespace ringtrain
