#pragma once

#include "ringtrain/checkpoint/checkpoint_folder.h"
#include "ringtrain/nn/replica.h"
#include "ringtrain/parallel/open_device.h"

namespace ringtrain {

/// A checkpoint's model on each rank's device, in the run's precision unless another is asked for.
struct TrainedModel {
  TrainedModel(const FoundCheckpoint& checkpoint, DeviceSettings settings,
               Communicator& communicator, Log& log);

  OpenDevice device;
  std::optional<Replica> replica;
};

}  // namespace ringtrain
