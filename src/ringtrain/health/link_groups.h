#pragma once

#include "ringtrain/health/cluster_layout.h"
#include "ringtrain/health/link_faults.h"

namespace ringtrain {

/// Merges the faults of ranks that have one cause into the fault of a group. The ranks must be on
/// different nodes, and in ascending order.
///
/// Behind a slow uplink, nodes are still fast among themselves, so the ranks are measured against
/// each other. If a switch's own ports are slow, only the layout can tell: the ranks are all of the
/// job's nodes on one switch or, where the switches are unknown, at least four consecutive nodes.
std::vector<LinkFault> merge_into_groups(const std::vector<LinkFault>& faults,
                                         const ClusterLayout& layout, const LinkExaminer& examiner,
                                         const LinkProbe& probe);

}  // namespace ringtrain
