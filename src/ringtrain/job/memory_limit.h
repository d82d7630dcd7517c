#pragma once

namespace ringtrain {

/// The bytes of memory that this node's processes may use together: those of the node, or the limit
/// of the control group. Beyond it the kernel still grants memory, and later kills a process.
double host_memory_limit();

/// The most bytes that this program has had in memory. getrusage() would also count what the
/// process had before exec, which is its parent's memory.
double peak_resident_memory();

/// The bytes that can still be taken on this node, where the job has `processes` like this one.
double spare_host_memory(int processes);

}  // namespace ringtrain
