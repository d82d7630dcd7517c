// What can be decided without CUDA. The rest is in gpu_check/, on the emulator.
#include <deque>

#include "ringtrain/backends/cuda/gpu_choice.h"
#include "ringtrain/backends/cuda/gpu_survey.h"
#include "ringtrain/backends/cuda/plugin_loader.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

template <class... Parts>
auto mentions(const Parts&... parts) {
  return AllOf(HasSubstr(parts)...);
}

/// A job that was given no GPUs, and whose plugin would fail to load.
class GpuChoiceTest : public testing::Test {
 protected:
  GpuChoiceTest() {
    for (const char* name :
         {"CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE"}) {
      cleared_.emplace_back(name, std::nullopt);
    }
  }

  static GpuChoice choose(DevicePreference preference) { return choose_gpu(preference, 0, 1, {}); }

 private:
  std::deque<ScopedVariable> cleared_;
  ScopedVariable plugin_{"RINGTRAIN_CUDA_PLUGIN", "/nowhere/plugin.so"};
};

TEST_F(GpuChoiceTest, HiddenGpusMeanTheCpuWithoutLookingForThePlugin) {
  const ScopedVariable given("SLURM_JOB_GPUS", "0,1");
  for (const char* list : {"", "-1", "-1,0", "NoDevFiles"}) {
    const ScopedVariable hidden("CUDA_VISIBLE_DEVICES", list);
    const GpuChoice choice = choose(DevicePreference::automatic);
    EXPECT_EQ(choice.backend, nullptr);
    EXPECT_EQ(choice.reason, concat("CUDA_VISIBLE_DEVICES=", list, " hides every GPU"));
    EXPECT_THAT(choice.warnings, IsEmpty());
    EXPECT_THAT([] { choose(DevicePreference::cuda); }, refuses("hides every GPU", "Unset it"));
  }
}

TEST_F(GpuChoiceTest, TheCpuIsGivenToWhoeverAsksForIt) {
  const ScopedVariable given("SLURM_JOB_GPUS", "0");
  EXPECT_EQ(choose(DevicePreference::cpu).backend, nullptr);
}

TEST_F(GpuChoiceTest, AutomaticWarnsOfWhatKeptItFromAGpu) {
  const ScopedVariable none("SLURM_GPUS_ON_NODE", "0");
  const GpuChoice choice = choose(DevicePreference::automatic);
  EXPECT_EQ(choice.backend, nullptr);
  EXPECT_THAT(choice.warnings, ElementsAre(HasSubstr("/nowhere/plugin.so")));
}

TEST_F(GpuChoiceTest, AutomaticRefusesTheCpuWhenTheJobWasGivenGpus) {
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE"}) {
    const ScopedVariable given(name, "2");
    EXPECT_THAT([] { choose(DevicePreference::automatic); },
                refuses(concat(name, "=2"), "/nowhere/plugin.so", "--device=cpu"));
  }
}

TEST_F(GpuChoiceTest, AFileThatIsNotThePluginIsNamed) {
  const std::string other = library_holding(reinterpret_cast<const void*>(&choose_gpu));
  {
    const ScopedVariable plugin("RINGTRAIN_CUDA_PLUGIN", other);
    EXPECT_THAT([] { choose(DevicePreference::cuda); },
                refuses(other, "not ringtrain's CUDA plugin"));
  }
  const char* text = RINGTRAIN_TESTS_DIR "/CMakeLists.txt";
  const ScopedVariable plugin("RINGTRAIN_CUDA_PLUGIN", text);
  EXPECT_THAT([] { choose(DevicePreference::cuda); }, refuses("cannot load", text));
}

TEST_F(GpuChoiceTest, APluginFromAnotherBuildIsRefusedBeforeItIsCalled) {
  const ScopedVariable plugin("RINGTRAIN_CUDA_PLUGIN", FOREIGN_PLUGIN);
  EXPECT_THAT([] { choose(DevicePreference::cuda); },
              refuses(FOREIGN_PLUGIN, "from build 0.0.0-other"));
}

TEST(SharedGpus, TwoRanksOnOneAreBothNamed) {
  const std::vector<RankDevice> ranks{
      {"n1", "GPU-a"}, {"n2", "GPU-b"}, {"n2", "GPU-c"}, {"n2", "GPU-b"}};
  EXPECT_THAT([&] { refuse_shared_gpus(ranks); }, refuses("ranks 1 and 3", "n2", "GPU-b"));
  EXPECT_NO_THROW(refuse_shared_gpus(std::span(ranks).first(3)));
}

TEST(SharedGpus, MigSlicesOfOneCardAreRefusedOnlyForNccl) {
  const std::vector<RankDevice> ranks{{"n1", "GPU-a", "0000:17:00.0"},
                                      {"n2", "GPU-b", "0000:17:00.0"},
                                      {"n2", "GPU-c", "0000:18:00.0"},
                                      {"n2", "GPU-d", "0000:17:00.0"}};
  EXPECT_NO_THROW(refuse_shared_gpus(ranks));
  EXPECT_NO_THROW(refuse_shared_cards(std::span(ranks).first(3)));
  EXPECT_THAT([&] { refuse_shared_cards(ranks); }, refuses("ranks 1 and 3", "n2", "MIG"));
  const ScopedVariable allowed("NCCL_MULTI_RANK_GPU_ENABLE", "1");
  EXPECT_NO_THROW(refuse_shared_cards(ranks));
}

TEST(SharedGpus, RanksOnCpusShareNothing) {
  EXPECT_NO_THROW(refuse_shared_gpus(std::vector<RankDevice>{{"n1", ""}, {"n1", ""}}));
}

GpuSurvey healthy() {
  return {.libraries = {{"CUDA", {13, 1, 0}, {13, 1, 0}, "/cuda/libcudart.so.13", true},
                        {"cuDNN", {9, 10, 2}, {9, 10, 2}, "/cudnn/libcudnn.so.9", false}},
          .driver = {DriverState::working, {13, 1, 0}, "/driver/libcuda.so.1"},
          .cards = {{.name = "A100", .capability = 80}}};
}

TEST(GpuSurvey, AHealthyMachineHasNothingToReport) {
  const GpuSurvey survey = healthy();
  EXPECT_EQ(survey_problem(survey), "");
  EXPECT_EQ(card_problem(survey, survey.cards[0]), "");
  EXPECT_THAT(survey_warnings(survey), IsEmpty());
}

TEST(GpuSurvey, AnotherReleaseThatWorksIsAWarning) {
  GpuSurvey survey = healthy();
  survey.libraries[0].loaded = {13, 0, 0};
  survey.libraries[1].loaded = {9, 11, 0};
  EXPECT_EQ(survey_problem(survey), "");
  EXPECT_THAT(survey_warnings(survey),
              ElementsAre(mentions("CUDA 13.1.0", "13.0.0 is loaded", "/cuda/libcudart.so.13"),
                          mentions("cuDNN 9.10.2", "9.11.0 is loaded")));
}

TEST(GpuSurvey, AnEarlierCudnnOrAnotherMajorVersionIsAProblem) {
  for (const LibraryVersion loaded : {LibraryVersion{9, 9, 7}, {8, 12, 0}, {10, 10, 2}}) {
    GpuSurvey survey = healthy();
    survey.libraries[1].loaded = loaded;
    EXPECT_THAT(survey_problem(survey),
                mentions(dotted(loaded), "/cudnn/libcudnn.so.9", "Load cuDNN 9.10"));
    EXPECT_THAT(survey_warnings(survey), IsEmpty());
  }
}

TEST(GpuSurvey, EachFaultOfTheDriverHasItsPathAndFix) {
  const auto problem = [](DriverState state) {
    GpuSurvey survey = healthy();
    survey.driver = {state, {12, 4, 0}, "/driver/libcuda.so.1", "system not yet initialized"};
    return survey_problem(survey);
  };
  EXPECT_THAT(problem(DriverState::missing), mentions("no NVIDIA driver", "GPU node"));
  EXPECT_THAT(problem(DriverState::stub), mentions("/driver/", "stub", "LD_LIBRARY_PATH"));
  EXPECT_THAT(problem(DriverState::too_old), mentions("/driver/", "up to 12.4", "CUDA 13.1"));
  EXPECT_THAT(problem(DriverState::failing), mentions("/driver/", "not yet initialized"));
}

TEST(GpuSurvey, TheOldestGpuDependsOnTheToolkit) {
  GpuSurvey survey = healthy();
  const GpuCard volta{.name = "V100", .capability = 70};
  EXPECT_THAT(card_problem(survey, volta), mentions("V100", "sm_75", "Rebuild with CUDA 12"));
  survey.libraries[0].built = {12, 6, 0};
  EXPECT_EQ(card_problem(survey, volta), "");
  EXPECT_THAT(card_problem(survey, {.name = "P100", .capability = 60}), mentions("P100", "sm_70"));
  survey.libraries[1].loaded = {9, 11, 0};
  EXPECT_THAT(card_problem(survey, volta), mentions("V100", "/cudnn/", "cuDNN 9.10 or earlier"));
}

}  // namespace
}  // namespace ringtrain
