#pragma once

#include "ringtrain/device/backend.h"
#include "ringtrain/trace/recorder.h"

namespace ringtrain {

/// The same device, which also notes each op, each range and each wait for an event.
std::unique_ptr<Backend> make_traced_backend(std::unique_ptr<Backend> device,
                                             std::shared_ptr<SpanRecorder> recorder);

}  // namespace ringtrain
