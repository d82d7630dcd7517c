#include "ringtrain/device/untouched_memory.h"

#include <sys/mman.h>

#include <map>

namespace ringtrain {

CachingAllocator::Source untouched_memory_source() {
  const auto sizes = std::make_shared<std::map<void*, size_t>>();
  return {.acquire = [sizes](size_t bytes) -> void* {
            void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
            if (block == MAP_FAILED) return nullptr;
            (*sizes)[block] = bytes;
            return block;
          },
          .release = [sizes](void* block) { munmap(block, sizes->extract(block).mapped()); },
          .report_exhaustion = host_memory_source().report_exhaustion};
}

}  // namespace ringtrain
