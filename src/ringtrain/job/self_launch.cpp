#include "ringtrain/job/self_launch.h"

#include <cstdlib>

#include "ringtrain/core/error.h"

namespace ringtrain {

void relaunch_under_mpirun(int64_t ranks, const Arguments& command) {
  if (!find_program("mpirun")) {
    refuse("starting ", ranks, " ranks needs mpirun, which is not on the PATH. Load your MPI ",
           "module, or start the ranks with srun.");
  }
  // These are variables and not options, so that any MPI's mpirun accepts the command. Values that
  // the user has set are kept.
  const std::vector<std::pair<const char*, const char*>> open_mpi_settings{
      // The user asked for these ranks, so start them even as root or with too few slots.
      {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
      {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
      {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
      // With binding, each rank would get one core. Without it, they share all of this process's
      // cores.
      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
      {"PRTE_MCA_hwloc_default_binding_policy", "none"},
  };
  for (const auto& [name, value] : open_mpi_settings) setenv(name, value, 0);

  // Inside an allocation, mpirun would otherwise spread the ranks over its nodes.
  Arguments launch{"mpirun", "-n", std::to_string(ranks), "-host", concat("localhost:", ranks)};
  launch.insert(launch.end(), command.begin(), command.end());
  become_process(launch);
}

}  // namespace ringtrain
