#include <sched.h>
#include <unistd.h>

#include <ctime>
#include <list>
#include <map>
#include <numeric>
#include <thread>

#include "ringtrain/job/cores.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/job/phase_deadline.h"
#include "ringtrain/job/stop_signals.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

using Variables = std::map<std::string, std::string>;

/// What is detected with exactly these variables, even if the tests run inside a job.
std::tuple<LauncherKind, int, int> launcher_with(const Variables& variables) {
  std::list<ScopedVariable> scope;
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK",
                           "PMI_SIZE", "MPI_LOCALNRANKS", "SLURM_NTASKS", "SLURM_PROCID",
                           "SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"}) {
    scope.emplace_back(name, std::nullopt);
  }
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  const Launcher launcher = detect_launcher();
  return {launcher.kind, launcher.rank, launcher.size};
}

Variables in_step(const std::string& task, const std::string& tasks, Variables more = {}) {
  more.insert({{"SLURM_PROCID", task}, {"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NUM_TASKS", tasks}});
  return more;
}

TEST(Launcher, AShellOrABatchScriptIsOneProcess) {
  const std::tuple alone(LauncherKind::none, 0, 1);
  EXPECT_EQ(launcher_with({}), alone);
  EXPECT_EQ(launcher_with({{"SLURM_NTASKS", "4"}, {"SLURM_PROCID", "0"}}), alone);
  EXPECT_EQ(launcher_with(in_step("0", "4", {{"SLURM_STEP_ID", "4294967290"}})), alone);
}

TEST(Launcher, MpisOwnLaunchersOutrankTheSlurmStepOfTheirDaemons) {
  EXPECT_EQ(
      launcher_with(in_step(
          "0", "1",
          {{"OMPI_COMM_WORLD_RANK", "3"}, {"OMPI_COMM_WORLD_SIZE", "4"}, {"PMIX_RANK", "3"}})),
      std::tuple(LauncherKind::mpirun, 3, 4));
  EXPECT_EQ(launcher_with(in_step(
                "1", "2", {{"PMI_RANK", "3"}, {"PMI_SIZE", "4"}, {"MPI_LOCALNRANKS", "2"}})),
            std::tuple(LauncherKind::other, 3, 4));
}

TEST(Launcher, TellsWhetherSrunCanConnectMpi) {
  EXPECT_EQ(launcher_with(in_step("2", "4", {{"PMIX_RANK", "2"}})),
            std::tuple(LauncherKind::srun, 2, 4));
  EXPECT_EQ(launcher_with(in_step("2", "4", {{"PMI_RANK", "2"}})),
            std::tuple(LauncherKind::srun, 2, 4));
  EXPECT_EQ(launcher_with(in_step("2", "4")), std::tuple(LauncherKind::srun_without_pmi, 2, 4));
}

TEST(Launcher, BarePmixGivesNoSize) {
  EXPECT_EQ(launcher_with({{"PMIX_RANK", "2"}}), std::tuple(LauncherKind::other, 2, 0));
}

CoreMask cores(int first, int count) {
  CoreMask mask{std::vector<int>(count)};
  std::iota(mask.cores.begin(), mask.cores.end(), first);
  return mask;
}

TEST(Cores, AreSharedAmongTheRanksThatHaveThem) {
  const auto first_share = [](const std::vector<CoreMask>& masks) {
    return share_of_cores(masks.front(), masks);
  };
  EXPECT_EQ(first_share({cores(100, 2)}), 2);
  EXPECT_EQ(first_share({cores(100, 2), cores(100, 2)}), 1);
  EXPECT_EQ(first_share({cores(0, 2), cores(0, 2), cores(0, 2)}), 1);
  EXPECT_EQ(first_share({cores(0, 8), cores(8, 8)}), 8);
  EXPECT_EQ(first_share({cores(0, 64), cores(0, 64), cores(64, 64), cores(64, 64)}), 32);
  EXPECT_EQ(first_share({cores(0, 8), cores(4, 8)}), 6);
  EXPECT_EQ(first_share(std::vector(6, cores(0, 96))), 16);
  EXPECT_EQ(first_share(std::vector(3, cores(0, 8))), 2);
}

TEST(Cores, RanksOnOtherHostsTakeNone) {
  const ScopedVariable unset("OMP_NUM_THREADS", std::nullopt);
  const std::vector<std::string> masks(3, cores(4, 8).text());
  const std::vector<std::string> hosts{"a", "b", "a"};
  EXPECT_EQ(compute_threads(0, masks, hosts), 4);
  EXPECT_EQ(compute_threads(1, masks, hosts), 8);
}

TEST(Cores, AnUnboundTaskKeepsToTheCpusThatSrunGaveIt) {
  const ScopedVariable unset("OMP_NUM_THREADS", std::nullopt);
  const ScopedVariable step("SLURM_STEP_ID", "0");
  const ScopedVariable task("SLURM_PROCID", "0");
  const ScopedVariable tasks("SLURM_STEP_NUM_TASKS", "1");
  const auto threads_with = [](const std::string& cpus) {
    const ScopedVariable variable("SLURM_CPUS_PER_TASK", cpus);
    return compute_threads(0, std::array{cores(0, 8).text()}, std::array{std::string("a")});
  };
  EXPECT_EQ(threads_with("3"), 3);
  EXPECT_EQ(threads_with("16"), 8);
  EXPECT_EQ(threads_with(""), 8);
  const ScopedVariable under_mpirun("OMPI_COMM_WORLD_SIZE", "1");
  EXPECT_EQ(threads_with("1"), 8);
}

TEST(Cores, OmpNumThreadsWins) {
  const auto threads_with = [](const std::string& setting) {
    const ScopedVariable variable("OMP_NUM_THREADS", setting);
    return compute_threads(0, std::array{cores(0, 8).text()}, std::array{std::string("a")});
  };
  EXPECT_EQ(threads_with("12"), 12);
  EXPECT_EQ(threads_with("3,2"), 3);
  EXPECT_EQ(threads_with(""), 8);
  EXPECT_THAT([&] { threads_with("0"); }, refuses("OMP_NUM_THREADS is '0'"));
  EXPECT_THAT([&] { threads_with("all"); }, refuses("OMP_NUM_THREADS is 'all'"));
}

TEST(Cores, FollowTheAffinityMask) {
  const CoreMask all = own_cores();
  std::jthread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_THAT(own_cores().cores, testing::ElementsAre(testing::AnyOfArray(all.cores)));
  }).join();
}

TEST(StopSignals, NameTheFirstSignalAndSurviveRepeats) {
  std::signal(SIGHUP, SIG_DFL);  // The tests may run under nohup.
  for (const auto& [number, name] : stop_signals) {
    const StopSignals signals;
    EXPECT_EQ(signals.received(), std::nullopt);
    for (const int signal : {number, SIGUSR1, SIGTERM, SIGTERM}) std::raise(signal);
    EXPECT_EQ(signals.received(), name);
  }
}

TEST(StopSignalsDeathTest, ASecondCtrlCKills) {
  const auto press_twice = [] {
    const StopSignals signals;
    std::raise(SIGINT);
    std::raise(SIGINT);  // As `timeout` sends it
    std::fputs("survived one", stderr);
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    std::raise(SIGINT);
  };
  EXPECT_EXIT(press_twice(), testing::KilledBySignal(SIGINT), "survived one");
}

TEST(StopSignalsDeathTest, AreFatalAgainAfterwards) {
  const auto signal_afterwards = [] {
    std::signal(SIGTERM, SIG_DFL);
    std::make_unique<StopSignals>().reset();
    std::raise(SIGTERM);
  };
  EXPECT_EXIT(signal_afterwards(), testing::KilledBySignal(SIGTERM), "");
}

TEST(JobEnd, OurVariableOutranksSlurms) {
  const auto end_with = [](const std::optional<std::string>& ours,
                           const std::optional<std::string>& slurms) {
    const ScopedVariable first("RINGTRAIN_JOB_END_TIME", ours);
    const ScopedVariable second("SLURM_JOB_END_TIME", slurms);
    return job_end_time();
  };
  EXPECT_EQ(end_with({}, {}), std::nullopt);
  EXPECT_EQ(end_with({}, "0"), std::nullopt);
  EXPECT_EQ(end_with("", "2000"), 2000);
  EXPECT_EQ(end_with("1000", "2000"), 1000);
  EXPECT_THAT([&] { end_with("12:30", {}); }, refuses("RINGTRAIN_JOB_END_TIME", "date +%s"));
}

TEST(JobEnd, CountsDownFromNow) {
  const ScopedVariable end("RINGTRAIN_JOB_END_TIME", concat(std::time(nullptr) + 3600));
  EXPECT_THAT(seconds_until_job_end(), testing::Optional(testing::DoubleNear(3600, 300)));
}

TEST(PhaseDeadlineDeathTest, EndsAStuckProcessAndNamesThePhase) {
  const auto hang = [] {
    const PhaseDeadline guard("NCCL's initialisation", 0.1);
    pause();
  };
  EXPECT_EXIT(hang(), testing::ExitedWithCode(exit_failed),
              "gave up on NCCL's initialisation after 0.1 s");
}

TEST(PhaseDeadlineDeathTest, LetsBeWhatEndsInTimeOrHasNoLimit) {
  const auto outlive = [] {
    std::make_unique<PhaseDeadline>("a phase with an hour", 3600).reset();
    std::make_unique<PhaseDeadline>("a short phase", 0.5).reset();
    const PhaseDeadline unlimited("a long phase", 0);
    usleep(700'000);
    std::_Exit(exit_done);
  };
  EXPECT_EXIT(outlive(), testing::ExitedWithCode(exit_done), "^$");
}

}  // namespace
}  // namespace ringtrain
