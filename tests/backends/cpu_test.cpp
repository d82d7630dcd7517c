#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/gtest_cases.h"
#include "conformance/stage.h"
#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/backends/cpu/exponential.h"
#include "ringtrain/backends/cpu/thread_scratch.h"
#include "ringtrain/device/host_backend.h"
#include "support/expect.h"
#include "support/scratch.h"

namespace ringtrain {
namespace {

using namespace ops;
using conformance::spread;
using conformance::Stage;
using testing::HasSubstr;

std::unique_ptr<Backend> make_with(const char* variable, const char* value, int threads = 1) {
  const ScopedVariable setting(variable, value);
  return make_cpu_backend({.threads = threads});
}

// A processor that lacks what a suite asks for runs it with the best that it has.
const bool registered[] = {
    register_conformance_tests("Cpu", [] { return make_cpu_backend({.cache_memory = false}); }),
    register_conformance_tests("CpuAvx2ThreeThreads",
                               [] { return make_with("RINGTRAIN_CPU_VECTORS", "avx2", 3); }),
    register_conformance_tests("CpuBaseline",
                               [] { return make_with("RINGTRAIN_CPU_VECTORS", "baseline"); }),
    register_conformance_tests("CpuOneDnnGemms",
                               [] { return make_with("RINGTRAIN_CPU_OWN_PRODUCTS", "off"); }),
    register_conformance_tests("CpuNativeBf16TwoThreads",
                               [] { return make_with("RINGTRAIN_CPU_NATIVE_BF16", "on", 2); }),
};

TEST(CpuBackend, RefusesAnUnknownSetting) {
  EXPECT_THAT([] { make_with("RINGTRAIN_CPU_VECTORS", "avx3"); },
              refuses("RINGTRAIN_CPU_VECTORS is 'avx3'", "avx512"));
  EXPECT_THAT([] { make_with("RINGTRAIN_CPU_NATIVE_BF16", "maybe"); }, refuses("on or off"));
}

TEST(CpuBackend, WarnsThatBf16IsSlowWithoutItsInstructions) {
  const auto backend = make_with("RINGTRAIN_CPU_VECTORS", "avx2");
  EXPECT_THAT(backend->check_precision(DType::bf16), HasSubstr("slower than fp32"));
  EXPECT_EQ(backend->check_precision(DType::fp32), "");
  EXPECT_THAT([&] { backend->check_precision(DType::fp64); }, refuses("fp32 or bf16"));
}

TEST(CpuBackend, ExpIsAccurateOverItsWholeRange) {
  double worst = 0;
  for (int step = 0; step <= 64000; ++step) {
    const float x = -0.001F * static_cast<float>(step);
    if (x < -64) continue;
    worst = std::max(worst, std::abs(cpu::exp_of_negative(x) / std::exp(double{x}) - 1));
  }
  EXPECT_LT(worst, 3e-7);
  EXPECT_EQ(cpu::exp_of_negative(-std::numeric_limits<float>::infinity()), 0);
}

TEST(CpuBackend, LetsANanLogitReachTheLossAndTheGradient) {
  const auto backend = make_cpu_backend({});
  Stage stage(*backend);
  const auto logits = [](RandomStream&, int64_t index) { return index == 20 ? std::nan("") : 1; };
  const SoftmaxCrossEntropy op{.logits = stage.input("logits", DType::fp32, {1, 64}, logits),
                               .labels = stage.input("labels", DType::int32, {1}, spread(0)),
                               .classes = 64,
                               .gradient_scale = 1,
                               .scores = stage.output("scores", DType::fp32, {1, 3})};
  backend->run(op);
  EXPECT_TRUE(std::isnan(stage.read(op.scores)[1]));
  EXPECT_TRUE(std::isnan(stage.read(op.logits)[0]));
}

TEST(CpuBackend, RejectsAnIdOutsideTheTable) {
  const auto backend = make_cpu_backend({});
  Stage stage(*backend);
  const Tensor table = stage.input("table", DType::fp32, {4, 2});
  const Tensor ids = stage.input("ids", DType::int32, {1}, spread(0, 4));
  EXPECT_THAT(
      [&] {
        backend->run(Embedding{.ids = ids, .positions = ids, .table = table, .timing = table});
      },
      fails("ids[0] is 4", "4 entries"));
}

TEST(CpuBackend, LeavesTheCallersDenormalsAlone) {
  const auto backend = make_cpu_backend({});
  Stage stage(*backend);
  const Tensor values = stage.input("values", DType::fp32, {3});
  backend->convert(values, 2, {values});
  const volatile float tiny = std::numeric_limits<float>::min();
  EXPECT_EQ(std::fpclassify(tiny / 2), FP_SUBNORMAL);
}

TEST(CpuBackend, ThreadsClearAndCopyEveryByteAndNoMore) {
  constexpr int64_t size = 1'000'003;
  const auto backend = make_cpu_backend({.threads = 3});
  std::vector<uint8_t> from(size);
  for (int64_t at = 0; at < size; ++at) from[at] = static_cast<uint8_t>(at % 251);
  std::vector<uint8_t> to(size + 2, 7);
  const Tensor inside = Tensor::borrow(&to[1], DType::uint8, {size});
  backend->copy(Tensor::borrow(from.data(), DType::uint8, {size}), inside, Stream::compute);
  EXPECT_TRUE(std::equal(from.begin(), from.end(), to.begin() + 1));
  backend->fill_zero(inside);
  EXPECT_EQ(std::ranges::count(to, 0), size);
  EXPECT_EQ(to.front() + to.back(), 14);
}

TEST(ThreadScratch, AThreadGetsItsOwnBufferAgainUnlessThatIsInUse) {
  cpu::ThreadScratch scratch(/*caching=*/true);
  const void* second = scratch.take(2, 1000)->at(1).get();
  const auto held = scratch.take(3, 10);
  EXPECT_EQ(held->at(1).get(), second);
  EXPECT_NE(held->at(2).get(), second);
  EXPECT_NE(scratch.take(2, 10)->at(1).get(), second);
}

// More row counts than the cache has room for.
TEST(CpuBackend, StaysCorrectAndTakesNoMoreMemoryAsPrimitivesAreEvicted) {
  constexpr int64_t max_rows = 1100;
  const auto backend = make_cpu_backend({}, CpuGemms::onednn);
  Stage stage(*backend);
  const Tensor input = stage.input("input", DType::fp32, {max_rows, 2}, spread(0, 3));
  const Tensor weight = stage.input("weight", DType::fp32, {2, 2}, spread(0, 5));
  const Tensor output = stage.output("output", DType::fp32, {max_rows, 2});
  const auto multiply = [&](int64_t rows) {
    backend->fill_zero(output);
    backend->run(Linear{.input = input.slice(0, {rows, 2}),
                        .weight = weight,
                        .output = output.slice(0, {rows, 2})});
    return output.data<float>()[2 * rows - 1];
  };
  for (int64_t rows = 1; rows <= max_rows; ++rows) ASSERT_EQ(multiply(rows), 30) << rows;
  const size_t held = dynamic_cast<HostBackend&>(*backend).held_bytes();
  for (const int64_t rows : {1, 17, 1100}) EXPECT_EQ(multiply(rows), 30) << rows;
  EXPECT_EQ(dynamic_cast<HostBackend&>(*backend).held_bytes(), held);
}

}  // namespace
}  // namespace ringtrain
