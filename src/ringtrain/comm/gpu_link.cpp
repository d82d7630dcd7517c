#include "ringtrain/comm/gpu_link.h"

#include "ringtrain/backends/cuda/gpu_choice.h"
#include "ringtrain/comm/texts.h"

namespace ringtrain {
namespace {

/// Runs `check` on rank 0, with every rank's device. If it refuses, all ranks throw its error.
void check_devices(const DeviceInfo& info, Communicator& communicator,
                   void (*check)(std::span<const RankDevice>)) {
  constexpr const char* label = "comparing GPUs";
  const auto uuids = gather_texts(communicator, info.uuid, label);
  const auto bus_ids = gather_texts(communicator, info.bus_id, label);
  std::vector<RankDevice> devices;
  devices.reserve(uuids.size());
  for (size_t rank = 0; rank < uuids.size(); ++rank) {
    devices.push_back({communicator.hosts()[rank], uuids[rank], bus_ids[rank]});
  }
  // together() would blame rank 0, although the message names the ranks that it is about.
  std::string refusal;
  try {
    check(devices);
  } catch (const InputError& error) {
    refusal = error.what();
  }
  refusal = broadcast_text(communicator, refusal, 0, label);
  if (!refusal.empty()) throw SharedError(refusal, exit_bad_input);
}

}  // namespace

GpuLink::GpuLink(Communicator& communicator) {
  communicator.together("opening the GPU", [&] {
    // The communicator's timeout must expire first, because its message names the rank that is
    // late.
    backend = open_current_gpu({.wait_timeout_seconds = 1.5 * communicator.stall_timeout()});
  });
  check_one_gpu_each(backend->info(), communicator);
  collectives = join_devices(*backend, communicator);
}

void check_one_gpu_each(const DeviceInfo& info, Communicator& communicator) {
  check_devices(info, communicator, refuse_shared_gpus);
}

std::unique_ptr<DeviceCollectives> join_devices(Backend& backend, Communicator& communicator,
                                                bool ring_only) {
  check_devices(backend.info(), communicator, refuse_shared_cards);

  constexpr const char* label = "sharing NCCL's id";
  std::vector<std::byte> own;
  communicator.together(label, [&] {
    if (communicator.rank() == 0) own = backend.new_group_id();
  });
  const std::string id = broadcast_text(
      communicator, {reinterpret_cast<const char*>(own.data()), own.size()}, 0, label);
  const auto bytes = std::as_bytes(std::span(id));
  return backend.join_group({.id = {bytes.begin(), bytes.end()},
                             .rank = communicator.rank(),
                             .ranks = communicator.size(),
                             .ring_only = ring_only});
}

}  // namespace ringtrain
