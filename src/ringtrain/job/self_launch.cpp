#include "ringtrain/job/self_launch.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "ringtrain/core/error.h"
#include "ringtrain/core/log.h"

namespace ringtrain {
namespace {

Arguments prepare_mpirun(int64_t ranks, const Arguments& command) {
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
  return launch;
}

[[noreturn]] void become_shielded_process(const Arguments& command) {
  // A blocked signal stays blocked in the new program, whatever handlers that installs.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const auto& [number, name] : stop_signals) sigaddset(&blocked, number);
  sigaddset(&blocked, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    become_process(command);
  } catch (const Error& error) {
    print_diagnostic(error.what());
    _exit(exit_failed);
  }
}

}  // namespace

pid_t start_shielded_process(const Arguments& command) {
  const pid_t child = fork();
  if (child < 0) fail("cannot start ", command[0], ": ", system_reason(), ".");
  if (child == 0) become_shielded_process(command);
  return child;
}

void relaunch_under_mpirun(int64_t ranks, const Arguments& command) {
  become_process(prepare_mpirun(ranks, command));
}

int supervise_under_mpirun(int64_t ranks, const Arguments& command, const StopSignals& signals) {
  const Arguments launch = prepare_mpirun(ranks, command);
  // A file in memory, because a signal would kill a rank that has yet to install its handlers.
  const int relay = memfd_create("signal relay", MFD_CLOEXEC);
  setenv(signal_relay_variable, concat("/proc/", getpid(), "/fd/", relay).c_str(), 1);
  if (relay < 0) fail("cannot start mpirun: ", system_reason(), ".");
  const pid_t mpirun = start_shielded_process(launch);

  int status = 0;
  for (bool relayed = false; waitpid(mpirun, &status, WNOHANG) == 0;) {
    if (const auto name = signals.received(); name && !relayed) {
      relayed = pwrite(relay, name->data(), name->size(), 0) > 0;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  const bool has_stopped = lseek(relay, 0, SEEK_END) > relayed_name_bytes;
  close(relay);
  if (status == 0 && has_stopped) return exit_stopped;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace ringtrain
