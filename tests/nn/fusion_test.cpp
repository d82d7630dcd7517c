// A layer that fuses ops gives the gradients of the separate ones, however it is combined.
#include <numeric>

#include "ringtrain/backends/reference/reference_backend.h"
#include "support/expect.h"
#include "support/layer_bench.h"

namespace ringtrain {
namespace {

using testing::Not;

class Fusion : public testing::Test {
 protected:
  std::unique_ptr<Backend> backend = make_reference_backend();
};

TEST_F(Fusion, SelfAttentionIsAttentionToACopy) {
  // At a width of 6 there is padding between the weights, so they cannot be stacked.
  for (const auto& [width, heads, key_value_heads] :
       {std::array<int64_t, 3>{16, 2, 0}, {16, 4, 2}, {16, 4, 1}, {6, 2, 0}}) {
    LayerBench bench(*backend, width);
    const MultiHeadAttention attend(bench.parameters, "attend", width, heads, 1, key_value_heads);
    const auto expected = bench.gradients([&](Tape& tape, const Variable& x) {
      return attend(tape, x, LayerBench::copy(tape, x), bench.causal(), {});
    });
    EXPECT_THAT(bench.gradients([&](Tape& tape, const Variable& x) {
      return attend(tape, x, x, bench.causal(), {});
    }),
                near_all(expected))
        << width << ' ' << heads << ' ' << key_value_heads;
  }
}

TEST_F(Fusion, SelfAttentionHasOneGemmForItsInputs) {
  LayerBench bench(*backend, 16);
  const MultiHeadAttention attend(bench.parameters, "attend", 16, 2, 1);
  bench.parameters.allocate(*backend, DType::fp32);
  Tape tape(*backend, DType::fp32, 1);
  const Variable x{bench.states.weight};
  attend(tape, x, x, bench.causal(), {});
  int ops = 0;
  tape.backward([&] { ++ops; });
  EXPECT_EQ(ops, 3);
}

TEST_F(Fusion, MemoryWithoutAGradientStaysWithoutOne) {
  LayerBench bench(*backend, 16);
  const MultiHeadAttention attend(bench.parameters, "attend", 16, 2, 1);
  const auto with_memory = [&](const auto& memory_of) {
    return bench.gradients([&](Tape& tape, const Variable& x) {
      return attend(tape, x, memory_of(tape, x), bench.causal(), {});
    });
  };
  const auto found = with_memory([](Tape&, const Variable& x) { return Variable{x.value}; });
  EXPECT_THAT(found, near_all(with_memory([](Tape& tape, const Variable& x) {
                return Variable{LayerBench::copy(tape, x).value};
              })));
  EXPECT_THAT(found, Not(near_all(with_memory([](Tape&, const Variable& x) { return x; }))));
}

TEST_F(Fusion, OneOfTheStackedWeightsMayHaveAnotherUse) {
  LayerBench bench(*backend, 16);
  const MultiHeadAttention attend(bench.parameters, "attend", 16, 2, 1);
  const auto gradients = [&](bool fused) {
    return bench.gradients([&](Tape& tape, const Variable& x) {
      const Variable memory = fused ? x : LayerBench::copy(tape, x);
      return attend.keys_and_values(tape, attend(tape, x, memory, bench.causal(), {}));
    });
  };
  EXPECT_THAT(gradients(true), near_all(gradients(false)));
}

TEST_F(Fusion, ADeferredBiasIsAddedOnce) {
  LayerBench bench(*backend, 8);
  const Dense dense(bench.parameters, "dense", 8, 8);
  const LayerNorm norm(bench.parameters, "norm", 8, 1e-6F);
  std::vector<int64_t> keys(LayerBench::rows);
  std::iota(keys.begin(), keys.end(), 1);
  const Tensor row_keys = to_device(*backend, keys, {LayerBench::rows});
  const auto gradients = [&](bool deferred) {
    return bench.gradients([&](Tape& tape, const Variable& x) {
      ResidualStream stream(tape, x, 0.25F, row_keys);
      const Variable y = stream.normed(norm);
      deferred ? stream += dense.with_deferred_bias(tape, y) : stream += dense(tape, y);
      stream += dense(tape, stream.normed(norm));
      return stream.normed(norm);
    });
  };
  EXPECT_THAT(gradients(true), near_all(gradients(false)));
}

TEST_F(Fusion, HeadsThatFormNoGroupsAreAnError) {
  LayerBench bench(*backend, 16);
  const auto block = [&](Tape& tape, const Variable& x) {
    return attention(tape, x, x, bench.causal(), 4, {}, 3);
  };
  EXPECT_THAT([&] { bench.gradients(block); }, fails("4 heads", "3 key-value heads"));
}

}  // namespace
}  // namespace ringtrain
