#pragma once

#include "ringtrain/device/allocator.h"

namespace ringtrain {

/// Host memory that reads as zeros, and takes no space until something writes to it.
CachingAllocator::Source untouched_memory_source();

}  // namespace ringtrain
