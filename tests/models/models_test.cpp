#include <algorithm>
#include <cmath>
#include <numeric>

#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/device/forwarding_backend.h"
#include "ringtrain/device/host_backend.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/models/workloads.h"
#include "ringtrain/nn/optimizer.h"
#include "ringtrain/nn/replica.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

std::unique_ptr<Model> model_for(const Workload& workload) {
  const HParamsSet& set = hparams_sets().at(workload.hparams_set);
  return models().at(set.model).make(set.hparams, workload.features);
}

Examples one_share(const Workload& workload) {
  return RandomExamples(workload).read(std::vector<int64_t>(workload.examples_per_rank));
}

TEST(Workloads, HaveTheirPublishedSizes) {
  const auto expect_size = [](const std::string& name, int64_t parameters, double gigaflops) {
    const Workload& workload = workloads().at(name);
    const auto model = model_for(workload);
    EXPECT_EQ(model->parameters().count(), parameters) << name;
    EXPECT_NEAR(model->flops(one_share(workload)) / 1e9, gigaflops, 0.005 * gigaflops) << name;
  };
  expect_size("mnist_cnn", 347146, 0.183);
  expect_size("transformer_small", 5778432, 36);
  expect_size("transformer_base", 60880896, 378);
  expect_size("gpt2_124m", 124439808, 817);
  expect_size("smollm2_135m", 134515008, 935);
}

TEST(LanguageModelSets, HaveTheSizesOfThePublishedModels) {
  const std::vector<std::tuple<const char*, int64_t, int64_t>> published{
      {"gpt2_355m", 50257, 354823168},      {"gpt2_774m", 50257, 774030080},
      {"gpt2_1558m", 50257, 1557611200},    {"smollm2_360m", 49152, 361821120},
      {"smollm2_1700m", 49152, 1711376384}, {"llama3_1b", 128256, 1235814400},
      {"llama3_3b", 128256, 3212749824},    {"llama3_8b", 128256, 8030261248},
      {"qwen2_500m", 151936, 494032768},    {"qwen2_7b", 152064, 7615616512}};
  for (const auto& [set, vocabulary, parameters] : published) {
    EXPECT_EQ(model_for({set, TextFeatures{vocabulary}})->parameters().count(), parameters) << set;
  }
}

TEST(Workloads, NeverMakeTheTapeCopyATensor) {
  struct Counting : ForwardingBackend {
    using ForwardingBackend::ForwardingBackend;
    void copy(const Tensor& /*from*/, const Tensor& /*to*/, Stream stream) override {
      if (stream == Stream::compute) ++copies;
    }
    void execute(const ops::Op& /*op*/) override {}
    const DeviceInfo& info() const override { return unreadable; }

    DeviceInfo unreadable{.host_memory = false};
    int copies = 0;
  };
  for (const Workload& workload : {workloads().at("mnist_cnn"), workloads().at("transformer_small"),
                                   Workload{"gpt2_tiny", TextFeatures{99}, 2, 16},
                                   Workload{"llama_tiny", TextFeatures{99}, 2, 16}}) {
    const auto cpu = make_cpu_backend({});
    Counting backend(*cpu);
    Replica replica(backend, model_for(workload), DType::bf16, 1);
    RunningTotals totals(backend);
    replica.learn(one_share(workload), 0, 1, totals);  // This also uploads the constants.
    backend.copies = 0;
    replica.learn(one_share(workload), 0, 1, totals);
    EXPECT_EQ(backend.copies, 0) << workload.hparams_set;
  }
}

TEST(RaggedWorkload, HasLogNormalLengthsAndZipfIds) {
  const RandomExamples examples(workloads().at("transformer_base_ragged"));
  std::vector<int64_t> ids(40000);
  std::iota(ids.begin(), ids.end(), 0);
  const auto text = std::get<TextExamples>(examples.read(ids));
  std::vector<int32_t> lengths(text.targets.offsets.size());
  std::adjacent_difference(text.targets.offsets.begin(), text.targets.offsets.end(),
                           lengths.begin());
  std::ranges::sort(lengths);
  const auto tokens = static_cast<double>(text.targets.tokens.size());

  EXPECT_EQ(tokens, examples.items_in(ids));
  EXPECT_NEAR(tokens / 40000, 30, 0.3);
  EXPECT_EQ(lengths[20000], 25);  // The median is 30 exp(-0.6^2 / 2).
  EXPECT_EQ(lengths.back(), 256);
  const double harmonic_sum = 10.974;  // Of 32,766 terms
  EXPECT_NEAR(std::ranges::count(text.targets.tokens, 2) / tokens, 1 / harmonic_sum, 0.003);
  EXPECT_NEAR(std::ranges::count(text.targets.tokens, 11) / tokens, 0.1 / harmonic_sum, 0.001);
  EXPECT_LT(std::ranges::max(text.targets.tokens), 32768);
}

TEST(RaggedWorkload, FillsABatchWithWholeSentences) {
  const RandomExamples examples(workloads().at("transformer_base_ragged"));
  const std::vector<int64_t> batch = examples.batch_from(7);
  EXPECT_EQ(batch.front(), 7);
  EXPECT_LE(examples.items_in(batch), 4096);
  EXPECT_GT(examples.items_in(batch) + examples.items_in(batch.back() + 1), 4096);
}

TEST(TransformerSets, PeakAtTensor2TensorsRates) {
  const std::map<std::string, double> peaks{{"base", 9.882e-4},
                                            {"big", 6.988e-4},
                                            {"small", 1.398e-3},
                                            {"tiny", 1.976e-3},
                                            {"base_single_gpu", 7.906e-4}};
  for (const auto& [name, peak] : peaks) {
    const HParams hparams = hparams_sets().at("transformer_" + name).hparams;
    const Schedule schedule(hparams);
    const int64_t warmup = hparams.integer("learning_rate_warmup_steps", 0);
    EXPECT_EQ(schedule.rate(0), 0) << name;
    EXPECT_NEAR(schedule.rate(warmup), peak, 5e-4 * peak) << name;
    EXPECT_NEAR(schedule.rate(4 * warmup), peak / 2, 5e-4 * peak) << name;
  }
}

TEST(MnistCnn, StartsAsKerasDoes) {
  const std::map<std::string, float> limits{{"conv/weight", 0.1421},   {"hidden/weight", 0.03311},
                                            {"logits/weight", 0.2847}, {"conv/bias", 0},
                                            {"hidden/bias", 0},        {"logits/bias", 0}};
  const auto backend = make_cpu_backend({});
  const Replica replica(*backend, model_for(workloads().at("mnist_cnn")), DType::fp32, 1);
  for (const Parameter& parameter : replica.parameters().all()) {
    const auto [least, most] = std::ranges::minmax(to_host<float>(*backend, parameter.weight));
    const float limit = limits.at(parameter.name);
    EXPECT_NEAR(-least, 0.98 * limit, 0.021 * limit) << parameter.name;
    EXPECT_NEAR(most, 0.98 * limit, 0.021 * limit) << parameter.name;
  }
}

TEST(Models, RefuseTheOtherKindOfProblem) {
  EXPECT_THAT([] { model_for({"mnist_cnn", TextFeatures{10, true}}); },
              refuses("--model=transformer"));
  EXPECT_THAT([] { model_for({"transformer_tiny", ImageFeatures{}}); },
              refuses("--model=mnist_cnn"));
}

TEST(Models, TakeNoMoreMemoryAfterTheFirstSteps) {
  for (const Workload& workload :
       {workloads().at("mnist_cnn"), Workload{"transformer_tiny", TextFeatures{99, true}, 3, 11}}) {
    const auto backend = make_cpu_backend({});
    Replica replica(*backend, model_for(workload), DType::bf16, 1);
    RunningTotals totals(*backend);
    const Examples examples = one_share(workload);
    std::vector<size_t> held;
    for (int64_t step = 0; step < 6; ++step) {
      replica.parameters().forget_gradients();
      replica.learn(examples, step, workload.items_per_rank(), totals);
      held.push_back(dynamic_cast<HostBackend&>(*backend).held_bytes());
    }
    EXPECT_EQ(held[2], held.back()) << workload.hparams_set;
  }
}

}  // namespace
}  // namespace ringtrain
