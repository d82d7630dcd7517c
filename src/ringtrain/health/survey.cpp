#include "ringtrain/health/survey.h"

#include "ringtrain/health/device_probes.h"
#include "ringtrain/health/link_probe.h"

namespace ringtrain {

Diagnosis survey_job(const OpenDevice& device, DType compute, const DiagnosisSettings& settings,
                     Communicator& communicator) {
  const DeviceInfo& info = device.backend->info();
  PeakGemm gemm(device, compute, communicator);
  std::optional<MemoryCopy> copy;
  communicator.together("allocating the buffers for memory bandwidth",
                        [&] { copy.emplace(device); });
  std::optional<LinkMeter> links;
  if (communicator.size() > 1 && settings.rounds > 0) links.emplace(*device.backend, communicator);
  const Probes probes{.links = [&](const PairRound& round) { return links->measure(round); },
                      .gemm = rate_probe([&] { return gemm.run(); }, communicator),
                      .memory = rate_probe([&] { return copy->run(); }, communicator)};
  return diagnose(ClusterLayout::of(communicator, info.name, info.bus_id, device.threads), probes,
                  settings);
}

}  // namespace ringtrain
