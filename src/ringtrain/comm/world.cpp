#include "ringtrain/comm/world.h"

#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <thread>

#include "ringtrain/comm/transport/mpi_transport.h"
#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/log.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/job/mpi_types.h"
#include "ringtrain/job/phase_deadline.h"
#include "ringtrain/job/stop_signals.h"

namespace ringtrain {
namespace {

using Body = std::function<int(Communicator&)>;

int run_alone(double stall_timeout, const Body& body) {
  int code = exit_done;
  try {
    run_on_threads(1, [&](Communicator& communicator) {
      communicator.set_stall_timeout(stall_timeout);
      code = body(communicator);
    });
  } catch (const std::exception& error) {
    return report_error(error);
  }
  return code;
}

int run_as_rank(Communicator& communicator, const Body& body) {
  try {
    return body(communicator);
  } catch (const SharedError& error) {
    if (communicator.rank() == 0) print_diagnostic(error.what());
    return error.code();
  } catch (const std::exception& error) {
    communicator.abort(
        concat(describe_rank(communicator.rank(), host_name()), ": ", message_of(error)),
        exit_code_of(error));
  }
}

/// Open MPI aborts in MPI_Init when srun offers it no PMI, unless it is told to use Slurm's own
/// PMI-1 library, which the environment does not show.
bool mpi_cannot_start(const Launcher& launcher) {
  return launcher.kind == LauncherKind::srun_without_pmi &&
         mpi_library_name().starts_with("Open MPI") && !environment("OMPI_MCA_pmix");
}

constexpr const char* no_pmi = "gave MPI no way to connect them";
constexpr const char* one_rank = "MPI reports only 1";

/// Under PMIx one task may be only a part of a heterogeneous job.
bool is_alone(const Launcher& launcher) { return launcher.size == 1 && !launcher.pmix; }

bool is_unconnected(const Launcher& launcher, int ranks) {
  return ranks == 1 && (launcher.size > 1 || launcher.rank > 0);
}

std::string describe_unconnected(const Launcher& launcher, std::string_view symptom) {
  const bool slurm =
      launcher.kind == LauncherKind::srun || launcher.kind == LauncherKind::srun_without_pmi;
  const std::string library = mpi_library_name();
  const std::string with_srun =
      concat('`', srun_command_for(library), "`. If `srun --mpi=list` lacks that type, use ");
  return concat(launcher.name(), " started ", launcher.size > 0 ? concat(launcher.size) : "several",
                " processes, but ", symptom, ".\nUse ", slurm ? with_srun : "",
                "the mpirun that belongs to ", library, ", which this program runs with.");
}

/// Refuses processes that MPI has not connected. Each would train alone, into the same folder.
int refuse_unconnected(const Launcher& launcher, std::string_view symptom) {
  // Without the job's size, the first process cannot tell that anything is wrong.
  const bool size_known = launcher.size > 0;
  if (launcher.rank != (size_known ? 0 : 1)) {
    // A launcher may kill all processes when the first exits, so wait for the message to be
    // printed.
    constexpr double max_wait_seconds = 5;
    const StopSignals signals;
    for (const Stopwatch waited; waited.seconds() < max_wait_seconds && !signals.received();) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return exit_bad_input;
  }
  print_diagnostic(describe_unconnected(launcher, symptom));
  return exit_bad_input;
}

/// Without MPI, the ranks cannot agree on which of them reports a stall. Higher ranks wait longer,
/// so that the launcher ends them before they repeat the message of a lower rank.
double staggered(double timeout, const Launcher& launcher) {
  return timeout > 0 ? timeout + 3 * std::log2(1 + launcher.rank) : 0;
}

int run_with_mpi(const Launcher& launcher, double stall_timeout, const Body& body) {
  std::optional<Communicator> communicator;
  {
    const PhaseDeadline guard("MPI's start-up", staggered(stall_timeout, launcher));
    communicator.emplace(start_mpi());
  }
  communicator->set_stall_timeout(stall_timeout);
  const int code = is_unconnected(launcher, communicator->size())
                       ? refuse_unconnected(launcher, one_rank)
                       : run_as_rank(*communicator, body);

  // The launcher kills all ranks when one exits with an error, so none may until all have written.
  std::cout.flush();
  std::fflush(nullptr);
  // The launcher sends SIGTERM first, and srun would report that signal instead of our exit code.
  if (code != exit_done) std::signal(SIGTERM, SIG_IGN);
  communicator->finish();

  const PhaseDeadline guard("MPI's shutdown", staggered(stall_timeout, launcher));
  communicator.reset();
  end_mpi();
  return code;
}

}  // namespace

ExitCode report_error(const std::exception& error) {
  print_diagnostic(message_of(error));
  const auto* shared = dynamic_cast<const SharedError*>(&error);
  return shared != nullptr ? shared->code() : exit_code_of(error);
}

std::unique_ptr<Transport> connect_to_world(double stall_timeout) {
  const Launcher launcher = detect_launcher();
  if (!mpi_is_running()) {
    if (is_alone(launcher)) return make_lone_transport();
    if (mpi_cannot_start(launcher)) refuse(describe_unconnected(launcher, no_pmi));
  }
  const PhaseDeadline guard("MPI's start-up", staggered(stall_timeout, launcher));
  std::unique_ptr<Transport> transport = connect_for_threads(std::nullopt);
  if (is_unconnected(launcher, transport->placement().size())) {
    refuse(describe_unconnected(launcher, one_rank));
  }
  return transport;
}

int run_in_world(double stall_timeout, const Body& body) {
  const Launcher launcher = detect_launcher();
  if (is_alone(launcher)) return run_alone(stall_timeout, body);
  if (mpi_cannot_start(launcher)) return refuse_unconnected(launcher, no_pmi);
  try {
    return run_with_mpi(launcher, stall_timeout, body);
  } catch (const Error& error) {
    print_diagnostic(concat(describe_this_process(), ": ", error.what()));
    return exit_failed;
  }
}

}  // namespace ringtrain
