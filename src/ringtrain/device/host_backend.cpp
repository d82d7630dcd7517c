#include "ringtrain/device/host_backend.h"

#include <cstring>

#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

class ReachedEvent final : public Event {
 public:
  void record(Stream /*stream*/) override {}
  void delay(Stream /*stream*/) override {}
  bool reached() override { return true; }
  void wait() override {}
};

}  // namespace

Tensor HostBackend::allocate(DType dtype, Shape shape) {
  return {allocator_.allocate(static_cast<size_t>(shape.elements()) * size_of(dtype)), dtype,
          shape};
}

std::unique_ptr<Event> HostBackend::make_event() { return std::make_unique<ReachedEvent>(); }

void HostBackend::copy(const Tensor& from, const Tensor& to, Stream /*stream*/) {
  require(from.bytes() == to.bytes(), "cannot copy ", from.bytes(), " bytes into ", to.bytes());
  if (to.bytes() > 0) std::memcpy(to.raw(), from.raw(), to.bytes());
}

}  // namespace ringtrain
