#pragma once

namespace ringtrain {

/// The bytes of memory that this node's processes may use together: those of the node, or the limit
/// of the control group. Beyond it the kernel still grants memory, and later kills a process.
double host_memory_limit();

}  // namespace ringtrain
