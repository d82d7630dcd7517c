#include "ringtrain/device/backend.h"

#include "ringtrain/core/error.h"
#include "ringtrain/device/ops/op.h"

namespace ringtrain {

std::vector<std::byte> Backend::new_group_id() {
  fail("the ", info().kind, " backend has no collectives of its own");
}

std::unique_ptr<DeviceCollectives> Backend::join_group(const CollectiveGroup& /*group*/) {
  fail("the ", info().kind, " backend has no collectives of its own");
}

std::unique_ptr<Timer> Backend::make_timer() {
  fail("the ", info().kind, " backend has no timers of its own");
}

void Backend::run(const ops::Op& op) {
  op.validate(info().host_memory);
  execute(op);
}

void Backend::fill_zero(const Tensor& values) { run(ops::FillZero{values}); }

void Backend::convert(const Tensor& from, float scale, const Destination& to) {
  run(ops::Convert{from, scale, to});
}

}  // namespace ringtrain
