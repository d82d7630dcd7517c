#include "gpu_emulator/machine/settings.h"

#include <cuda_runtime_api.h>
#include <cudnn_version.h>
#include <nccl.h>

#include <charconv>
#include <cstdlib>
#include <map>

#include "gpu_emulator/machine/fault.h"

namespace gpu_emulator {
namespace {

constexpr const char* prefix = "RINGTRAIN_EMULATOR_";

std::string variable(const char* name) {
  const char* value = std::getenv(text(prefix, name).c_str());
  return value != nullptr ? value : "";
}

int number(const char* name, int otherwise) {
  const std::string value = variable(name);
  if (value.empty()) return otherwise;
  int result = 0;
  const char* last = value.data() + value.size();
  const auto [end, error] = std::from_chars(value.data(), last, result);
  demand(error == std::errc() && end == last && result >= 0, prefix, name, " is not a count");
  return result;
}

bool reversed(const char* name) {
  const std::string value = variable(name);
  demand(value.empty() || value == "forward" || value == "reverse", prefix, name,
         " is neither forward nor reverse");
  return value == "reverse";
}

void read_faults(Settings& result) {
  const std::map<std::string, bool*> flags{
      {"no_driver", &result.no_driver},
      {"stub_driver", &result.stub_driver},
      {"cudnn_query_fails", &result.cudnn_query_fails},
      {"cudnn_refuses_first_choice", &result.cudnn_refuses_first_choice},
      {"shared_memory_refused", &result.shared_memory_refused},
      {"mig_slices", &result.mig_slices},
      {"short_queues", &result.short_queues},
      {"mma_loses_context", &result.mma_loses_context},
      {"wrong_mma", &result.wrong_mma},
      {"wrong_shuffles", &result.wrong_shuffles},
      {"nccl_error", &result.nccl_error},
      {"nccl_stalls", &result.nccl_stalls},
      {"nccl_sends_slowly", &result.nccl_sends_slowly},
      {"nccl_init_hangs", &result.nccl_init_hangs},
      {"nccl_abort_hangs", &result.nccl_abort_hangs},
      {"drop_waits_before_collectives", &result.drop_waits_before_collectives},
      {"drop_waits_after_collectives", &result.drop_waits_after_collectives}};
  std::istringstream names(variable("FAULTS"));
  for (std::string name; std::getline(names, name, ',');) {
    demand(flags.contains(name), prefix, "FAULTS names the unknown fault ", name);
    *flags.at(name) = true;
  }
}

Settings read_settings() {
  Settings result{.devices = number("DEVICES", 4),
                  .capability = number("CAPABILITY", 80),
                  .memory_bytes = static_cast<size_t>(number("MEMORY_MIB", 4096)) << 20,
                  .driver_version = number("DRIVER_VERSION", CUDART_VERSION),
                  .runtime_version = number("RUNTIME_VERSION", CUDART_VERSION),
                  .cudnn_version = number("CUDNN_VERSION", CUDNN_VERSION),
                  .nccl_version = number("NCCL_VERSION", NCCL_VERSION_CODE),
                  .reverse_streams = reversed("STREAM_PRIORITY"),
                  .reverse_warps = reversed("WARP_ORDER"),
                  .counts_folder = variable("COUNTS"),
                  .rendezvous_folder = variable("MEETING_FOLDER")};
  read_faults(result);
  return result;
}

}  // namespace

const Settings& settings() {
  // Never destroyed, because a program's own statics may call CUDA while it exits.
  static const auto* const instance = new Settings(read_settings());
  return *instance;
}

}  // namespace gpu_emulator
