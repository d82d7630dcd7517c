#pragma once

#include "ringtrain/tpu/jax_worker.h"
#include "ringtrain/train/engine.h"

namespace ringtrain {

/// Trains `transformer` in the worker, on the batches that the native engine would use.
std::unique_ptr<Engine> make_jax_engine(JaxWorker& worker, const EngineParts& parts);

}  // namespace ringtrain
