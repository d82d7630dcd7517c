// How much memory a GPU's allocator holds for the transformer, beyond what its tensors ask for.

#include <cmath>

#include "ringtrain/core/random.h"
#include "ringtrain/device/allocator.h"
#include "ringtrain/models/workloads.h"
#include "ringtrain/nn/optimizer.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

class ReachedEvent final : public Event {
 public:
  void record(Stream /*stream*/) override {}
  void delay(Stream /*stream*/) override {}
  bool reached() override { return true; }
  void wait() override {}
};

/// Allocates as a GPU does, but computes nothing, so its addresses need no memory behind them.
class DryRunGpu final : public Backend {
 public:
  const CachingAllocator& memory() const { return memory_; }
  int64_t source_calls() const { return source_calls_; }

  const DeviceInfo& info() const override { return info_; }
  std::string check_precision(DType /*compute*/) const override { return ""; }
  Tensor allocate(DType dtype, Shape shape) override {
    return {memory_.allocate(shape.elements() * size_of(dtype)), dtype, shape};
  }
  Tensor allocate_pinned(DType dtype, Shape shape) override {
    return {pinned_.allocate(shape.elements() * size_of(dtype)), dtype, shape};
  }
  std::unique_ptr<Event> make_event() override { return std::make_unique<ReachedEvent>(); }

  void copy(const Tensor& /*from*/, const Tensor& /*to*/, Stream /*stream*/) override {}
  bool supports(const ops::Op& /*op*/) override { return true; }

 private:
  void execute(const ops::Op& /*op*/) override {}

  void* acquire(size_t bytes) {
    ++source_calls_;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<void*>(std::exchange(next_address_, next_address_ + bytes));
  }

  DeviceInfo info_{.kind = "cuda", .host_memory = false};
  int64_t source_calls_ = 0;
  uintptr_t next_address_ = uintptr_t{1} << 40;
  CachingAllocator memory_{{.acquire = [this](size_t bytes) { return acquire(bytes); },
                            .release = [this](void* /*block*/) { ++source_calls_; },
                            .split_blocks = true},
                           true};
  CachingAllocator pinned_{host_memory_source(), true};
};

/// Batches with log-normal lengths, which are drawn separately for sources and targets.
struct RaggedText {
  std::string name;
  int64_t max_tokens = 0;  ///< Of a batch's targets
  double mean_length = 30;
  int32_t max_length = 256;
  bool sizes_vary = false;  ///< Whether a batch has anything from 5% to all of `max_tokens`

  TextExamples batch(RandomStream& random) const {
    const double share = sizes_vary ? 0.05 + 0.95 * random.uniform() : 1;
    const auto tokens = static_cast<int64_t>(share * static_cast<double>(max_tokens));
    TextExamples examples;
    for (int32_t next = length(random);
         examples.ids.empty() || examples.targets.offsets.back() + next <= tokens;
         next = length(random)) {
      examples.ids.push_back(std::ssize(examples.ids));
      append(examples.targets, next);
      append(examples.inputs, length(random));
    }
    return examples;
  }

  int32_t length(RandomStream& random) const {
    constexpr double sigma = 0.6;
    const double drawn = mean_length * std::exp(sigma * random.normal() - sigma * sigma / 2);
    return std::clamp(static_cast<int32_t>(std::lround(drawn)), 1, max_length);
  }

  static void append(TokenSequences& text, int32_t length) {
    text.offsets.push_back(text.offsets.back() + length);
    text.tokens.resize(text.offsets.back(), end_token);
  }

  friend std::ostream& operator<<(std::ostream& out, const RaggedText& text) {
    return out << text.name;
  }
};

/// transformer_base in bf16. A Replica would spend seconds on drawing the initial weights.
class GpuMemory : public testing::TestWithParam<RaggedText> {
 protected:
  GpuMemory() {
    model_->parameters().allocate(gpu_, DType::bf16);
    optimizer_.emplace(gpu_, model_->parameters(), OptimizerSettings(hparams_));
  }

  void learn(const TextExamples& examples) {
    model_->parameters().forget_gradients();
    Tape tape(gpu_, DType::bf16, 1);
    model_->forward(tape, loader_.load(examples, 0));
    tape.backward({});
    optimizer_->update(0);
  }

  void evaluate(const TextExamples& examples) {
    Tape tape(gpu_, DType::bf16, 0);
    model_->forward(tape, loader_.load(examples, 0));
  }

  /// Its last batch is short, and an evaluation follows.
  void run_epoch() {
    for (int step = 0; step < 24; ++step) learn(GetParam().batch(random_));
    RaggedText last = GetParam();
    last.sizes_vary = true;
    learn(last.batch(random_));
    evaluate(GetParam().batch(random_));
    evaluate(last.batch(random_));
  }

  DryRunGpu gpu_;
  HParams hparams_ = hparams_sets().at("transformer_base").hparams;
  std::unique_ptr<Model> model_ =
      models().at("transformer").make(hparams_, TextFeatures{32768, true});
  BatchLoader loader_{gpu_, DType::bf16, 0};
  std::optional<Optimizer> optimizer_;
  RandomStream random_{1};
};

TEST_P(GpuMemory, LessThanAQuarterIsWastedOnRaggedBatches) {
  const CachingAllocator& memory = gpu_.memory();
  const size_t state_allocated = memory.peak_allocated_bytes();
  const size_t state_held = memory.peak_held_bytes();
  run_epoch();
  const int64_t early_calls = gpu_.source_calls();
  for (int epoch = 1; epoch < 4; ++epoch) run_epoch();
  // Releasing memory in every step would also keep the waste low, but each release stalls a GPU.
  EXPECT_LT(gpu_.source_calls() - early_calls, 20);

  const auto ratio = [&](size_t less_held, size_t less_allocated) {
    return static_cast<double>(memory.peak_held_bytes() - less_held) /
           static_cast<double>(memory.peak_allocated_bytes() - less_allocated);
  };
  std::cout << "held / allocated: " << fixed(ratio(0, 0), 3) << ", and without the parameters and "
            << "the optimizer's state " << fixed(ratio(state_held, state_allocated), 3) << '\n';
  EXPECT_LT(ratio(0, 0), 1.25);
  EXPECT_LT(ratio(state_held, state_allocated), 1.25);
}

TEST_P(GpuMemory, ARepeatedBatchSoonMakesNoCallToTheSource) {
  const TextExamples examples = GetParam().batch(random_);
  for (int step = 0; step < 3; ++step) learn(examples);
  const int64_t calls = gpu_.source_calls();
  for (int step = 0; step < 3; ++step) learn(examples);
  EXPECT_EQ(gpu_.source_calls(), calls);
}

size_t activation_bytes_of_gpt2(DType compute, bool recomputes) {
  const Workload workload = workloads().at("gpt2_124m").on({.host_memory = false});
  DryRunGpu gpu;
  const auto model =
      models().at("gpt2").make(hparams_sets().at(workload.hparams_set).hparams, workload.features);
  model->parameters().allocate(gpu, compute);
  const size_t parameters = gpu.memory().peak_allocated_bytes();
  const RandomExamples examples(workload);
  BatchLoader loader(gpu, compute, 0);
  Tape tape(gpu, compute, 1);
  if (recomputes) tape.recompute_blocks();
  model->forward(tape, loader.load(examples.read(examples.batch_from(0)), 0));
  tape.backward({});
  return gpu.memory().peak_allocated_bytes() - parameters;
}

TEST(Recomputation, NeedsUnderAThirdOfGpt2sActivationMemory) {
  for (const DType compute : {DType::fp32, DType::bf16}) {
    const size_t saved = activation_bytes_of_gpt2(compute, false);
    const size_t recomputed = activation_bytes_of_gpt2(compute, true);
    std::cout << name_of(compute) << ": " << byte_size(recomputed) << " of " << byte_size(saved)
              << '\n';
    EXPECT_LT(3 * recomputed, saved);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Transformer, GpuMemory,
    testing::Values(RaggedText{"Sentences4096", 4096}, RaggedText{"Sentences16384", 16384},
                    RaggedText{.name = "AnySize", .max_tokens = 16384, .sizes_vary = true},
                    RaggedText{"Documents", 16384, 2048, 8192}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace ringtrain
