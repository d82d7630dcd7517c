#include "ringtrain/nn/schedule.h"

#include "support/expect.h"

namespace ringtrain {
namespace {

double rate(const std::string& schedule, int64_t step, bool staircase = false) {
  return Schedule(HParams({{"learning_rate_schedule", schedule},
                           {"learning_rate_constant", 2.0},
                           {"learning_rate", 0.2},
                           {"optimizer", "Adam"},
                           {"learning_rate_warmup_steps", 100},
                           {"learning_rate_decay_steps", 1000},
                           {"learning_rate_decay_rate", 0.1},
                           {"learning_rate_decay_staircase", staircase},
                           {"train_steps", 3100},
                           {"hidden_size", 16}}))
      .rate(step);
}

TEST(Schedule, MultipliesItsFactors) {
  EXPECT_DOUBLE_EQ(rate("constant * linear_warmup", 25), 0.5);
  EXPECT_DOUBLE_EQ(rate("rsqrt_decay*rsqrt_hidden_size", 400), 0.0125);
  EXPECT_DOUBLE_EQ(rate("exp_decay", 50), 1);
  EXPECT_DOUBLE_EQ(rate("exp_decay", 2100), 0.01);
  EXPECT_DOUBLE_EQ(rate("cosine_decay", 600), 0.5);
  EXPECT_DOUBLE_EQ(rate("cosine_decay", 5000), 0);
  EXPECT_DOUBLE_EQ(rate("legacy", 9), 0.005);
  EXPECT_DOUBLE_EQ(rate("legacy", 399), 0.025);
}

TEST(Schedule, HasTheOtherFactorsOfTensor2tensor) {
  EXPECT_DOUBLE_EQ(rate("exp_decay", 2099, /*staircase=*/true), 0.1);
  EXPECT_DOUBLE_EQ(rate("linear_decay", 2000), 1);
  EXPECT_DOUBLE_EQ(rate("linear_decay", 2850), 0.25);
  EXPECT_DOUBLE_EQ(rate("cosdecay", 100), 1);
  EXPECT_DOUBLE_EQ(rate("cosdecay", 500), 0.5);
  EXPECT_DOUBLE_EQ(rate("single_cycle_cos_decay", 50), 1);
  EXPECT_DOUBLE_EQ(rate("single_cycle_cos_decay", 1100), 0.75);
  EXPECT_DOUBLE_EQ(rate("multi_cycle_cos_decay", 1100), 0);
  EXPECT_DOUBLE_EQ(rate("multi_cycle_cos_decay", 2100), 1);
  EXPECT_DOUBLE_EQ(rate("rsqrt_normalized_decay", 50), 1);
  EXPECT_DOUBLE_EQ(rate("rsqrt_normalized_decay", 400), 0.5);
}

TEST(Schedule, SuggestsTheNearestFactor) {
  EXPECT_THAT([] { rate("constant*rsqrt_decy", 0); }, refuses("Did you mean rsqrt_decay?"));
}

}  // namespace
}  // namespace ringtrain
