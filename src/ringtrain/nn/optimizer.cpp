#include "ringtrain/nn/optimizer.h"

#include <cmath>
#include <utility>

#include "ringtrain/device/ops/op.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain {

OptimizerSettings::OptimizerSettings(const HParams& hparams)
    : kind(static_cast<Kind>(hparams.choice(
          "optimizer", std::vector<std::string>{"adam", "adamw", "momentum", "adafactor"}))),
      schedule(hparams),
      weight_decay(static_cast<float>(hparams.real("weight_decay", 0))),
      clip_norm(static_cast<float>(hparams.real("clip_grad_norm", 0))) {
  if (kind == Kind::momentum) {
    momentum = static_cast<float>(hparams.fraction("optimizer_momentum_momentum"));
    nesterov = hparams.boolean("optimizer_momentum_nesterov");
  } else if (kind == Kind::adafactor) {
    memory_exponent = hparams.real("optimizer_adafactor_memory_exponent", 0, 1);
    clipping_threshold =
        static_cast<float>(hparams.real("optimizer_adafactor_clipping_threshold", 0));
    scale_by_size = hparams.boolean("optimizer_adafactor_multiply_by_parameter_scale");
  } else {
    beta1 = hparams.fraction("optimizer_adam_beta1");
    beta2 = hparams.fraction("optimizer_adam_beta2");
    // Without an epsilon, a weight whose gradient has always been zero would become 0 / 0.
    epsilon = static_cast<float>(hparams.real("optimizer_adam_epsilon", 1e-30));
  }
}

std::vector<std::string> OptimizerSettings::state_names() const {
  if (kind == Kind::momentum) return {"velocity"};
  if (kind == Kind::adafactor) return {OptimizerState::factors};
  return {"mean", "square"};
}

Optimizer::Optimizer(Backend& backend, const Parameters& parameters, OptimizerSettings settings,
                     std::vector<FlatRange> ranges)
    : backend_(backend),
      parameters_(parameters),
      settings_(std::move(settings)),
      sum_of_squares_(backend.allocate(DType::fp64, {1})),
      guard_(zeros(backend, DType::fp64, {UpdateGuard::fields})) {
  if (ranges.empty()) ranges.push_back({0, parameters.weights().elements()});
  state_ = OptimizerState(backend, parameters, settings_.state_names(), std::move(ranges));
  std::map<int64_t, const Parameter*> by_offset;
  for (const Parameter& parameter : parameters.all()) {
    if (parameter.extent > 0) by_offset[parameter.offset] = &parameter;
  }
  for (const auto& [offset, parameter] : by_offset) {
    const float decay = parameter->decays() ? settings_.weight_decay : 0;
    if (spans_.empty() || spans_.back().weight_decay != decay) {
      spans_.push_back({.range = {offset, 0}, .weight_decay = decay});
    }
    spans_.back().range.count += parameter->extent;
  }
}

void Optimizer::update(int64_t step) {
  const ProfilerRange profiled(backend_, "update");
  sum_squares();
  decide();
  for (size_t range = 0; range < state_.ranges().size(); ++range) update_range(range, step);
}

const Tensor& Optimizer::sum_squares() {
  bool add = false;
  for (const FlatRange& range : state_.ranges()) {
    backend_.run(ops::SumSquares{range.within(parameters_.gradients()),
                                 {.tensor = sum_of_squares_, .add = std::exchange(add, true)}});
  }
  return sum_of_squares_;
}

void Optimizer::decide() {
  backend_.run(ops::GuardUpdate{sum_of_squares_, settings_.clip_norm, guard_});
}

void Optimizer::update_range(size_t range, int64_t step) {
  if (settings_.kind == OptimizerSettings::Kind::adafactor) {
    for (const Parameter& parameter : parameters_.all()) update_factored(parameter, step);
    return;
  }
  for (const Span& span : spans_) {
    const FlatRange part = span.range.overlap(state_.ranges()[range]);
    if (part.count > 0) update_span(range, {part, span.weight_decay}, step);
  }
}

void Optimizer::update_factored(const Parameter& parameter, int64_t step) {
  const int64_t rows = parameter.shape.rows();
  const int64_t columns = parameter.shape.columns();
  const auto part = [&](const Tensor& flat) {
    return flat ? flat.slice(parameter.offset, {rows, columns}) : Tensor();
  };
  const Tensor& factors = state_.factors_of(parameter);
  backend_.run(ops::Adafactor{
      .update = {.weight = part(parameters_.weights()),
                 .bf16_weight = part(parameters_.bf16_weights()),
                 .gradient = part(parameters_.gradients()),
                 .guard = guard_,
                 .learning_rate = static_cast<float>(learning_rate(step)),
                 .l2 = parameter.decays() ? settings_.weight_decay : 0},
      .rows = factors.slice(0, {rows}),
      .columns = factors.slice(rows, {columns}),
      .decay = static_cast<float>(1 - std::pow(step + 1, -settings_.memory_exponent)),
      .clipping_threshold = settings_.clipping_threshold,
      .scale_by_size = settings_.scale_by_size});
}

void Optimizer::update_span(size_t range, const Span& span, int64_t step) {
  const auto part = [&](const Tensor& flat) { return span.range.within(flat); };
  const auto state = [&](const char* name) { return state_.at(name, range, span.range); };
  const bool decoupled = settings_.kind == OptimizerSettings::Kind::adamw;
  const ops::Update update{.weight = part(parameters_.weights()),
                           .bf16_weight = part(parameters_.bf16_weights()),
                           .gradient = part(parameters_.gradients()),
                           .guard = guard_,
                           .learning_rate = static_cast<float>(learning_rate(step)),
                           .l2 = decoupled ? 0 : span.weight_decay};
  if (settings_.kind == OptimizerSettings::Kind::momentum) {
    backend_.run(ops::Momentum{.update = update,
                               .velocity = state("velocity"),
                               .momentum = settings_.momentum,
                               .nesterov = settings_.nesterov});
    return;
  }
  const auto correction = [&](double beta) {
    return static_cast<float>(1 - std::pow(beta, step + 1));
  };
  backend_.run(ops::Adam{.update = update,
                         .mean = state("mean"),
                         .square = state("square"),
                         .beta1 = static_cast<float>(settings_.beta1),
                         .beta2 = static_cast<float>(settings_.beta2),
                         .correction1 = correction(settings_.beta1),
                         .correction2 = correction(settings_.beta2),
                         .epsilon = settings_.epsilon,
                         .decoupled_decay = decoupled ? span.weight_decay : 0});
}

UpdateGuard Optimizer::read_guard() const {
  UpdateGuard guard;
  read_tensor(backend_, guard_, &guard);
  return guard;
}

}  // namespace ringtrain
