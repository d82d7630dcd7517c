#include "ringtrain/cluster/launch/rendezvous_info.h"

#include <unistd.h>

#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"
#include "ringtrain/core/random.h"
#include "ringtrain/job/host_list.h"
#include "ringtrain/job/launcher.h"

namespace ringtrain {
namespace {

uint64_t key_of(std::initializer_list<const char*> variables, int size) {
  std::string identity = concat(getuid(), ' ', size);
  for (const char* name : variables) identity += concat(' ', environment(name).value_or(""));
  return derive_key(0, identity);
}

std::optional<int64_t> first_number(std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    if (const auto value = environment(name)) return parse_integer(*value);
  }
  return std::nullopt;
}

}  // namespace

RendezvousInfo find_rendezvous(const std::string& host_list) {
  const Launcher launcher = detect_launcher();
  RendezvousInfo info{
      .rank = launcher.rank, .size = launcher.size, .hosts = expand_host_list(host_list)};
  if (launcher.kind == LauncherKind::none) {
    info.key = derive_key(getpid(), "no launcher");
    return info;
  }
  if (info.rank >= info.size) {
    refuse(launcher.name(), " does not say how many tasks there are. Use srun or mpirun.");
  }

  const bool srun =
      launcher.kind == LauncherKind::srun || launcher.kind == LauncherKind::srun_without_pmi;
  bool one_host = info.size == 1;
  std::optional<std::string> listed;
  if (srun) {
    info.key = key_of({"SLURM_JOB_ID", "SLURM_STEP_ID"}, info.size);
    info.local_rank = static_cast<int>(first_number({"SLURM_LOCALID"}).value_or(0));
    one_host |= first_number({"SLURM_STEP_NUM_NODES"}) == 1;
    listed = environment("SLURM_STEP_NODELIST");
  } else {
    // Slurm's step variables describe mpirun's daemons here, and differ between hosts.
    info.key = key_of({"SLURM_JOB_ID", "PMIX_NAMESPACE"}, info.size);
    info.local_rank = static_cast<int>(
        first_number({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"}).value_or(0));
    one_host |= first_number({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}) == info.size;
    listed = environment("SLURM_JOB_NODELIST");
  }

  if (one_host) {
    info.hosts.clear();
  } else if (info.hosts.empty()) {
    info.hosts = expand_host_list(listed.value_or(""));
    if (info.hosts.empty()) {
      refuse(launcher.name(),
             " does not tell the tasks where rank 0 is. Name its host with --hosts.");
    }
  }
  return info;
}

}  // namespace ringtrain
