#include "ringtrain/nn/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ringtrain/core/registry.h"

namespace ringtrain {
namespace {

using Factor = std::function<double(double step)>;

double warmup_steps(const HParams& hparams) {
  return static_cast<double>(hparams.integer("learning_rate_warmup_steps", 0));
}

double rsqrt_hidden_size(const HParams& hparams) {
  return 1 / std::sqrt(hparams.integer("hidden_size", 1));
}

Factor always(double value) {
  return [value](double /*step*/) { return value; };
}

Factor linear_warmup(const HParams& hparams) {
  return
      [warmup = warmup_steps(hparams)](double step) { return step < warmup ? step / warmup : 1; };
}

Factor rsqrt_decay(const HParams& hparams) {
  return [warmup = warmup_steps(hparams)](double step) {
    return 1 / std::sqrt(std::max({step, warmup, 1.0}));
  };
}

// How many decay periods have passed since the warm-up.
Factor decay_progress(const HParams& hparams) {
  return [warmup = warmup_steps(hparams), period = hparams.integer("learning_rate_decay_steps", 1)](
             double step) { return std::max(step - warmup, 0.0) / static_cast<double>(period); };
}

Factor exp_decay(const HParams& hparams) {
  const char* staircase = "learning_rate_decay_staircase";
  return [progress = decay_progress(hparams), base = hparams.real("learning_rate_decay_rate", 0, 1),
          whole = hparams.values().contains(staircase) && hparams.boolean(staircase)](double step) {
    return std::pow(base, whole ? std::floor(progress(step)) : progress(step));
  };
}

/// Falls from 1 to 0 as `phase` goes from 0 to 1, and rises again up to 2.
double half_cosine(double phase) { return (1 + std::cos(std::numbers::pi * phase)) / 2; }

Factor cosine_decay(const HParams& hparams) {
  return [progress = decay_progress(hparams)](double step) {
    return half_cosine(std::min(progress(step), 1.0));
  };
}

Factor multi_cycle_cos_decay(const HParams& hparams) {
  return [progress = decay_progress(hparams)](double step) { return half_cosine(progress(step)); };
}

double decay_steps(const HParams& hparams) {
  return static_cast<double>(hparams.integer("learning_rate_decay_steps", 1));
}

double train_steps(const HParams& hparams) {
  return static_cast<double>(hparams.integer("train_steps", 1, INT64_MAX));
}

Factor cosdecay(const HParams& hparams) {
  return [warmup = warmup_steps(hparams), period = decay_steps(hparams)](double step) {
    return step <= warmup ? 1 : half_cosine(step / period);
  };
}

Factor single_cycle_cos_decay(const HParams& hparams) {
  const double warmup = warmup_steps(hparams);
  const double period = train_steps(hparams) - warmup;
  if (period <= 0)
    refuse("single_cycle_cos_decay needs more --train_steps than learning_rate_warmup_steps.");
  return
      [warmup, period](double step) { return half_cosine(std::max(step - warmup, 0.0) / period); };
}

Factor linear_decay(const HParams& hparams) {
  return [end = train_steps(hparams), period = decay_steps(hparams)](double step) {
    return std::clamp((end - step) / period, 0.0, 1.0);
  };
}

Factor cooldown(const HParams& hparams) {
  const char* name = "learning_rate_cooldown";
  const double share = hparams.values().contains(name) ? hparams.real(name, 0, 1) : 0.2;
  // A benchmark has no last step.
  if (share == 0 || !hparams.values().contains("train_steps")) return always(1);
  // With --epochs the last step is an estimate, so the rate never reaches zero.
  return [end = train_steps(hparams), share](double step) {
    return std::min(std::max(end - step, 1.0) / (share * end), 1.0);
  };
}

Factor rsqrt_normalized_decay(const HParams& hparams) {
  return [warmup = std::max(warmup_steps(hparams), 1.0)](double step) {
    return std::sqrt(warmup / std::max(step, warmup));
  };
}

// tensor2tensor's "noam" scheme, in which its own factor for Adam is 0.002.
Factor legacy(const HParams& hparams) {
  const bool adam = lower_case(hparams.text("optimizer")).starts_with("adam");
  return
      [scale = (adam ? 10 : 5000) * hparams.real("learning_rate", 0) * rsqrt_hidden_size(hparams),
       warmup = std::max(warmup_steps(hparams), 1.0)](double step) {
        return scale * std::min((step + 1) / std::pow(warmup, 1.5), 1 / std::sqrt(step + 1));
      };
}

Registry<Factor (*)(const HParams&)> known_factors() {
  Registry<Factor (*)(const HParams&)> factors("factor of learning_rate_schedule");
  factors.add("constant", [](const HParams& hparams) {
    return always(hparams.real("learning_rate_constant", 0));
  });
  factors.add("rsqrt_hidden_size",
              [](const HParams& hparams) { return always(rsqrt_hidden_size(hparams)); });
  factors.add("linear_warmup", linear_warmup);
  factors.add("rsqrt_decay", rsqrt_decay);
  factors.add("exp_decay", exp_decay);
  factors.add("cosine_decay", cosine_decay);
  factors.add("cosdecay", cosdecay);
  factors.add("single_cycle_cos_decay", single_cycle_cos_decay);
  factors.add("multi_cycle_cos_decay", multi_cycle_cos_decay);
  factors.add("linear_decay", linear_decay);
  factors.add("rsqrt_normalized_decay", rsqrt_normalized_decay);
  factors.add("cooldown", cooldown);
  factors.add("legacy", legacy);
  return factors;
}

}  // namespace

Schedule::Schedule(const HParams& hparams) {
  const auto known = known_factors();
  for (const std::string& name : split(hparams.text("learning_rate_schedule"), '*')) {
    factors_.push_back(known.at(std::string(trim(name)))(hparams));
  }
}

bool Schedule::needs_train_steps(const HParams& hparams) {
  return has_factor(hparams, "linear_decay") || has_factor(hparams, "single_cycle_cos_decay");
}

bool Schedule::has_factor(const HParams& hparams, std::string_view factor) {
  const std::string schedule = HParams(hparams.values()).text("learning_rate_schedule");
  return std::ranges::any_of(split(schedule, '*'),
                             [&](const std::string& name) { return trim(name) == factor; });
}

double Schedule::rate(int64_t step) const {
  double product = 1;
  for (const Factor& factor : factors_) product *= factor(static_cast<double>(step));
  return product;
}

}  // namespace ringtrain
