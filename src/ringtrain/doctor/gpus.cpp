#include <algorithm>

#include "ringtrain/backends/cuda/plugin_loader.h"
#include "ringtrain/doctor/checks.h"
#include "ringtrain/job/launcher.h"

/// A node without a GPU is not an error here. Whether the job needs one is checked when the device
/// is opened.
namespace ringtrain {
namespace {

Finding check_library(const GpuLibrary& library) {
  if (const std::string problem = library_problem(library); !problem.empty()) {
    return Finding::from_message(Verdict::failure, problem);
  }
  if (const std::string warning = library_warning(library); !warning.empty()) {
    return Finding::from_message(Verdict::warning, warning);
  }
  return ok_finding(library.name, " ", dotted(library.loaded), " from ", library.path);
}

std::string visible_uuids(const GpuSurvey& survey) {
  std::vector<std::string> uuids(survey.cards.size());
  std::ranges::transform(survey.cards, uuids.begin(), &GpuCard::uuid);
  std::ranges::sort(uuids);
  return join(uuids, ",");
}

}  // namespace

Findings check_gpu_libraries(const GpuSurvey& survey) {
  if (!survey.plugin_problem.empty()) {
    if (!RINGTRAIN_BUILT_CUDA && !cuda_plugin_may_work())
      return {ok_finding("built for CPUs only")};
    return {Finding::from_message(Verdict::warning, survey.plugin_problem)};
  }
  Findings findings(survey.libraries.size());
  std::ranges::transform(survey.libraries, findings.begin(), check_library);
  return findings;
}

Findings check_driver(const GpuSurvey& survey) {
  if (!survey.plugin_problem.empty()) return {};
  const GpuDriver& driver = survey.driver;
  if (driver.state == DriverState::missing) return {ok_finding("there is no NVIDIA driver")};
  if (driver.state != DriverState::working) {
    return {Finding::from_message(Verdict::failure, survey_problem(survey))};
  }
  return {ok_finding("the NVIDIA driver supports CUDA up to ", dotted(driver.newest_cuda, 2))};
}

Findings check_gpus(const GpuSurvey& survey, Communicator& communicator) {
  const std::string own = visible_uuids(survey);
  const auto on_node = on_this_node(communicator, communicator.allgather(own, "comparing GPUs"));
  if (survey.driver.state != DriverState::working) return {};
  if (survey.cards.empty()) return {ok_finding("no GPU is visible")};

  const int64_t visible = std::ssize(survey.cards);
  const GpuCard& card = survey.cards[communicator.local_rank() % visible];
  const std::string problem = card_problem(survey, card);
  Findings findings{problem.empty() ? ok_finding(card.name, ", sm_", card.capability, ", ",
                                                 byte_size(static_cast<double>(card.memory_bytes)),
                                                 "; ", counted(visible, "GPU"), " visible")
                                    : Finding::from_message(Verdict::failure, problem)};

  if (std::ranges::count(on_node, own) < std::ssize(on_node)) {
    findings.push_back(
        {Verdict::warning,
         "the ranks of a node are isolated: they do not see each other's GPUs, which "
         "can break NCCL's peer access",
         "Ask for GPUs with --gpus-per-node, and leave out --gpus-per-task and "
         "--gpu-bind."});
  } else if (detect_launcher().kind != LauncherKind::none && communicator.local_size() < visible) {
    findings.push_back({Verdict::warning,
                        concat("a node has ", counted(communicator.local_size(), "rank"), " for ",
                               visible, " GPUs, so some are idle"),
                        concat("Start one rank per GPU (--ntasks-per-node=", visible, ").")});
  }
  return findings;
}

}  // namespace ringtrain
