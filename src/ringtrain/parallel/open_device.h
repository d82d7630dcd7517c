#pragma once

#include "ringtrain/comm/agreement.h"
#include "ringtrain/comm/communicator.h"
#include "ringtrain/core/log.h"
#include "ringtrain/nn/model.h"
#include "ringtrain/parallel/device_settings.h"

namespace ringtrain {

struct OpenDevice {
  std::unique_ptr<Backend> backend;
  std::vector<std::string> descriptions;  ///< Each rank's device
  int threads = 1;                        ///< This rank's compute threads, on a CPU
  std::string self_check;  ///< On a GPU: "passed", "off", or what was wrong with fused attention
};

/// The settings that all ranks must agree on, keyed by their flags.
Facts facts_of(const DeviceSettings& settings);

/// Gives each rank its GPU or its share of the cores, and logs what was chosen and why. A GPU then
/// checks the kernels that `model` needs against the reference. Without a model, it checks all
/// kernels except convolution.
OpenDevice open_device(const DeviceSettings& settings, Communicator& communicator, Log& log,
                       Model* model = nullptr);
/// The same without the self-check, for commands that compute nothing or do their own checks.
OpenDevice open_unchecked_device(const DeviceSettings& settings, Communicator& communicator,
                                 Log& log);
inline OpenDevice open_device(Communicator& communicator, const DeviceSettings& settings = {}) {
  Log log(communicator.rank() == 0);
  return open_device(settings, communicator, log);
}

}  // namespace ringtrain
