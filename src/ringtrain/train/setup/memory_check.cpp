#include "ringtrain/train/setup/memory_check.h"

#include "ringtrain/core/error.h"
#include "ringtrain/job/memory_limit.h"
#include "ringtrain/parallel/exchange_memory.h"

namespace ringtrain {
namespace {

/// What a rank holds for each parameter.
double bytes_per_parameter(const OptimizerSettings& optimizer, DType compute,
                           const DeviceInfo& device, const DeviceSettings& settings,
                           const Communicator& communicator) {
  const auto bytes = [](DType dtype) { return static_cast<double>(size_of(dtype)); };
  const bool sharded = settings.strategy == Strategy::sharded;
  const int sharing =
      sharded && shares_memory(device, settings.allreduce) ? communicator.local_size() : 1;
  const double weight = bytes(DType::fp32) / sharing;
  const double bf16_weight =
      compute == DType::fp32 ? 0 : bytes(compute) / (communicator.nodes() == 1 ? sharing : 1);
  const bool compressed = settings.compression && communicator.size() > 1;
  const double gradient = bytes(DType::fp32) + (compressed ? bytes(*settings.compression) : 0);
  const bool factored = optimizer.kind == OptimizerSettings::Kind::adafactor;
  const double state = factored ? 0 : bytes(DType::fp32) * optimizer.state_names().size();
  return weight + bf16_weight + gradient + state / (sharded ? communicator.size() : 1);
}

}  // namespace

void refuse_oversized_model(const Parameters& parameters, const OptimizerSettings& optimizer,
                            DType compute, const DeviceInfo& device, const DeviceSettings& settings,
                            const Communicator& communicator) {
  const int local_ranks = communicator.local_size();
  const double per_rank =
      static_cast<double>(parameters.count()) *
          bytes_per_parameter(optimizer, compute, device, settings, communicator) +
      static_cast<double>(parameters.frozen_count() * size_of(compute));
  const double needed = per_rank * (device.host_memory ? local_ranks : 1);
  const double limit =
      device.host_memory ? host_memory_limit() : static_cast<double>(device.memory_bytes);
  if (needed <= limit) return;
  refuse("the model has ", grouped(parameters.count() + parameters.frozen_count()),
         " parameters, whose weights, gradients and ", "optimizer state take ", byte_size(per_rank),
         " on each rank, but ",
         device.host_memory ? concat("this node has ", byte_size(limit), " of memory for ",
                                     counted(local_ranks, "rank"))
                            : concat("the GPU has ", byte_size(limit), " of memory"),
         ".\nChoose a smaller model, or ask for more memory per rank.",
         settings.strategy == Strategy::mirrored && communicator.size() > 1
             ? "\n--strategy=sharded (ZeRO-1) divides the optimizer's state among the ranks."
             : "");
}

}  // namespace ringtrain
