#include "ringtrain/comm/gpu_link.h"

#include "ringtrain/backends/cuda/gpu_choice.h"

namespace ringtrain {
namespace {

std::vector<RankDevice> gather_devices(const DeviceInfo& info, Communicator& communicator) {
  const auto uuids = communicator.allgather(info.uuid, "comparing GPUs");
  const auto bus_ids = communicator.allgather(info.bus_id, "comparing GPUs");
  std::vector<RankDevice> devices;
  devices.reserve(uuids.size());
  for (size_t rank = 0; rank < uuids.size(); ++rank) {
    devices.push_back({communicator.hosts()[rank], uuids[rank], bus_ids[rank]});
  }
  return devices;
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
  const auto devices = gather_devices(info, communicator);
  communicator.together("comparing GPUs", [&] { refuse_shared_gpus(devices); });
}

std::unique_ptr<DeviceCollectives> join_devices(Backend& backend, Communicator& communicator,
                                                bool ring_only) {
  const auto devices = gather_devices(backend.info(), communicator);
  communicator.together("comparing GPUs", [&] { refuse_shared_cards(devices); });

  constexpr const char* label = "sharing NCCL's id";
  std::vector<std::byte> own;
  communicator.together(label, [&] {
    if (communicator.rank() == 0) own = backend.new_group_id();
  });
  const std::string id = communicator.allgather(
      std::string_view(reinterpret_cast<const char*>(own.data()), own.size()), label)[0];
  const auto bytes = std::as_bytes(std::span(id));
  return backend.join_group({.id = {bytes.begin(), bytes.end()},
                             .rank = communicator.rank(),
                             .ranks = communicator.size(),
                             .ring_only = ring_only});
}

}  // namespace ringtrain
