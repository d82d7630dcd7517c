#include "ringtrain/backends/cuda/gpu_choice.h"

#include <map>

#include "ringtrain/backends/cuda/plugin_loader.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"

namespace ringtrain {
namespace {

constexpr const char* visible_devices = "CUDA_VISIBLE_DEVICES";

std::string setting(const char* variable) {
  return concat(variable, "=", environment(variable).value_or(""));
}

// CUDA reads the list up to its first invalid entry. Slurm has written NoDevFiles for no GPUs.
bool gpus_are_hidden() {
  const auto list = environment(visible_devices);
  return list && (trim(*list).empty() || trim(*list).starts_with('-') || *list == "NoDevFiles");
}

// The setting that shows that someone meant this job to have GPUs; empty if there is none.
std::string sign_of_given_gpus() {
  for (const char* list : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS", visible_devices}) {
    if (!environment(list).value_or("").empty()) return setting(list);
  }
  const char* count = "SLURM_GPUS_ON_NODE";
  return parse_integer(environment(count).value_or("")) > 0 ? setting(count) : "";
}

GpuChoice do_without_gpu(DevicePreference preference, const std::string& problem,
                         const GpuSurvey& survey) {
  if (preference == DevicePreference::cuda) refuse("cannot use a GPU: ", problem);
  if (const std::string sign = sign_of_given_gpus(); !sign.empty()) {
    refuse("this job was given GPUs (", sign, ") but cannot use them: ", problem,
           " To use the CPU all the same, pass --device=cpu.");
  }
  // Where there is no GPU, the CPU is no surprise and needs no fix.
  if (survey.plugin_problem.empty() && survey.driver.state == DriverState::missing) {
    return {.reason = "there is no NVIDIA driver"};
  }
  if (survey.driver.state == DriverState::working && survey.cards.empty()) {
    return {.reason = "the NVIDIA driver shows no GPU"};
  }
  return {.reason = "no GPU can be used", .warnings = {problem}};
}

// The first two ranks on one host whose devices have the same `id`.
std::optional<std::pair<size_t, size_t>> first_to_share(std::span<const RankDevice> ranks,
                                                        std::string RankDevice::* id) {
  std::map<std::pair<std::string, std::string>, size_t> owners;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    const RankDevice& device = ranks[rank];
    if ((device.*id).empty()) continue;
    const auto [owner, is_first] = owners.try_emplace({device.host, device.*id}, rank);
    if (!is_first) return std::pair(owner->second, rank);
  }
  return std::nullopt;
}

}  // namespace

GpuChoice choose_gpu(DevicePreference preference, int local_rank, int local_size,
                     const BackendOptions& options) {
  if (preference == DevicePreference::cpu) return {.reason = "--device=cpu asks for it"};
  if (gpus_are_hidden()) {
    const std::string reason = concat(setting(visible_devices), " hides every GPU");
    if (preference == DevicePreference::automatic) return {.reason = reason};
    refuse("cannot use a GPU: ", reason, ". Unset it, or pass --device=cpu.");
  }
  if (!cuda_plugin_may_work()) return do_without_gpu(preference, missing_driver_problem(), {});

  const GpuSurvey survey = survey_gpus();
  if (const std::string problem = survey_problem(survey); !problem.empty()) {
    return do_without_gpu(preference, problem, survey);
  }
  // A launcher may show each rank only its own GPUs, so fewer GPUs than ranks need not mean that
  // any is shared. refuse_shared_gpus() finds out.
  const auto visible = static_cast<int>(survey.cards.size());
  const int device = local_rank % visible;
  if (const std::string problem = card_problem(survey, survey.cards[device]); !problem.empty()) {
    return do_without_gpu(preference, problem, survey);
  }
  return {.backend = load_cuda_plugin().open(device, options),
          .reason = concat(counted(visible, "GPU"), visible == 1 ? " is" : " are", " visible, for ",
                           counted(local_size, "rank"), " on this host"),
          .warnings = survey_warnings(survey)};
}

std::unique_ptr<Backend> open_current_gpu(const BackendOptions& options) {
  const GpuSurvey survey = survey_gpus();
  std::string problem = survey_problem(survey);
  if (problem.empty()) {
    const int device = load_cuda_plugin().current_device();
    problem = card_problem(survey, survey.cards.at(device));
    if (problem.empty()) return load_cuda_plugin().open(device, options);
  }
  refuse("cannot use a GPU: ", problem);
}

void refuse_shared_gpus(std::span<const RankDevice> ranks) {
  const auto pair = first_to_share(ranks, &RankDevice::uuid);
  if (!pair) return;
  const RankDevice& device = ranks[pair->first];
  refuse("ranks ", pair->first, " and ", pair->second, " on ", device.host,
         " would share one GPU (", device.uuid,
         "). Start one rank for each GPU, or ask for more GPUs (--gpus-per-node).");
}

void refuse_shared_cards(std::span<const RankDevice> ranks) {
  // Recent releases of NCCL have this switch. Whoever sets it gets NCCL's own answer.
  if (environment("NCCL_MULTI_RANK_GPU_ENABLE") == "1") return;
  const auto pair = first_to_share(ranks, &RankDevice::bus_id);
  if (!pair) return;
  const RankDevice& device = ranks[pair->first];
  refuse(
      "ranks ", pair->first, " and ", pair->second, " on ", device.host,
      " have MIG slices of one GPU (PCI bus id ", device.bus_id,
      "), which NCCL cannot connect. Ask for whole GPUs, run one rank, or pass --allreduce=mpi.");
}

}  // namespace ringtrain
