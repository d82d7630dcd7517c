#include "ringtrain/comm/transport/mpi_transport.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/doctor/checks.h"
#include "ringtrain/job/cores.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/job/mpi_types.h"

namespace ringtrain {
namespace {

/// The mpirun of another MPI would start processes that do not form one job.
Finding check_mpirun() {
  const std::string library = mpi_library_name();
  const std::string fix =
      concat("Load the module of ", library, ", or put its bin folder first in PATH.");
  const auto mpirun = find_program("mpirun");
  if (!mpirun) return {Verdict::warning, "there is no mpirun in PATH", fix};

  const std::string answer = run_process({*mpirun, "--version"}).output;
  const std::string release = library.substr(library.find_last_not_of("0123456789.") + 1);
  if (answer.find(release) != std::string::npos) {
    return ok_finding(mpirun->string(), " belongs to ", library);
  }
  return {Verdict::warning,
          concat(mpirun->string(), " says '", answer.substr(0, answer.find('\n')),
                 "', but this program runs with ", library),
          fix};
}

Findings check_lone_process() {
  const std::string message =
      "no launcher started this process, so nothing between ranks is checked";
  if (const int64_t nodes = slurm_count("SLURM_JOB_NUM_NODES"); nodes > 1) {
    return {{Verdict::warning, concat(message, ", although the job has ", nodes, " nodes"),
             concat("Run `", srun_command_for(mpi_library_name()),
                    " ringtrain doctor`, or `mpirun ringtrain doctor`.")},
            check_mpirun()};
  }
  return {ok_finding(message), check_mpirun()};
}

Finding check_binding(const Communicator& communicator, std::span<const std::string> masks) {
  const int threads = compute_threads(communicator.rank(), masks, communicator.hosts());
  const int64_t own = std::ssize(own_cores().cores);
  const int ranks = communicator.local_size();
  const int64_t on_node =
      std::ssize(CoreMask::parse(join(on_this_node(communicator, masks), ",")).cores);
  const std::string use = concat(counted(ranks, "rank"), " of ", counted(threads, "thread"), " on ",
                                 counted(on_node, "core"), " of a node");

  if (threads > own || int64_t{threads} * ranks > on_node) {
    return {Verdict::warning, use + ", so the cores are oversubscribed",
            threads > 1 ? "Unset OMP_NUM_THREADS, or ask for more cores (--cpus-per-task)."
                        : "Start fewer ranks on a node, or ask for more cores (--cpus-per-task)."};
  }
  const LauncherKind launcher = detect_launcher().kind;
  if (launcher == LauncherKind::mpirun) {
    if (const int64_t allowed = std::ssize(parent_cores().cores); 2 * on_node <= allowed) {
      return {Verdict::warning, concat(use, ", although mpirun may use ", allowed),
              "Pass --bind-to none to mpirun, or --map-by slot:PE=CORES."};
    }
  }
  // Slurm's CPUs may be hyperthreads.
  if (const int64_t asked = slurm_count("SLURM_CPUS_PER_TASK");
      launcher != LauncherKind::none && 2 * own < asked) {
    return {Verdict::warning, concat(use, ", although the job has ", asked, " CPUs per task"),
            "Pass --cpus-per-task to srun too: some versions do not take it from sbatch."};
  }
  return ok_finding(use);
}

}  // namespace

Findings check_launcher(const Communicator& communicator) {
  const Launcher launcher = detect_launcher();
  if (launcher.kind == LauncherKind::none) return check_lone_process();
  const std::string job = concat(counted(communicator.size(), "rank"), " on ",
                                 counted(node_count(communicator), "node"));
  if (launcher.size > 0 && launcher.size != communicator.size()) {
    return {
        {Verdict::warning,
         concat(launcher.name(), " says that it started ", launcher.size, ", but MPI has ", job),
         "Look for SLURM_ or OMPI_ variables that another job left in the environment."}};
  }
  return {ok_finding(launcher.name(), " and MPI agree on ", job)};
}

Findings check_cores(Communicator& communicator) {
  const auto masks = communicator.allgather(own_cores().text(), "comparing cores");
  try {
    return {check_binding(communicator, masks)};
  } catch (const Error& error) {
    return {Finding::from_message(Verdict::failure, error.what())};
  }
}

Findings check_numa(Communicator& communicator) {
  const auto masks = communicator.allgather(own_cores().text(), "comparing NUMA domains");
  const int own = numa_domains_of(own_cores());
  if (own == 0) return {};
  if (own == 1) return {ok_finding("the rank's cores are in one NUMA domain")};
  const int on_node =
      numa_domains_of(CoreMask::parse(join(on_this_node(communicator, masks), ",")));
  return {
      {Verdict::warning,
       concat("the rank's cores are in ", own,
              " NUMA domains, so its threads will wait for remote memory"),
       concat("Train with one rank per domain. With srun, pass --ntasks-per-node=", on_node,
              " and set --cpus-per-task to the CPUs of one domain. With Open MPI's mpirun, pass ",
              "--map-by numa --bind-to numa.")}};
}

}  // namespace ringtrain
