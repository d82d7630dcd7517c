#include "ringtrain/nn/parameters.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "ringtrain/core/error.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/random.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain {
namespace {

double draw(const Initializer& initializer, RandomStream& random) {
  switch (initializer.kind) {
    case Initializer::Kind::uniform:
      return initializer.scale * (2 * random.uniform() - 1);
    case Initializer::Kind::normal:
      return initializer.scale * random.normal();
    default:
      return initializer.scale;
  }
}

int64_t elements_in(const std::deque<Parameter>& parameters) {
  int64_t count = 0;
  for (const Parameter& parameter : parameters) count += parameter.shape.elements();
  return count;
}

}  // namespace

Initializer Initializer::glorot(int64_t fan_in, int64_t fan_out, double gain) {
  return {Kind::uniform, std::sqrt(6 * gain / static_cast<double>(fan_in + fan_out))};
}

void ArrayPart::write(Backend& backend, int64_t start, std::span<const float> from) const {
  const int64_t begin = std::max(first, start);
  const int64_t count = std::min(first + values.elements(), start + std::ssize(from)) - begin;
  if (count <= 0) return;
  from = from.subspan(begin - start, count);
  const Tensor to = values.slice(begin - first, {count});
  if (to.dtype() == DType::fp32) return write_tensor(backend, from.data(), to);
  write_tensor(backend, std::vector<BFloat16>(from.begin(), from.end()).data(), to);
}

ArrayPart Parameter::kept() const {
  return shard.values ? shard : ArrayPart{0, weight.slice(0, {shape.elements()})};
}

std::vector<float> Parameter::initial_values(uint64_t seed, int64_t first, int64_t count) const {
  RandomStream random(derive_key(seed, name));
  random.skip(initializer.kind == Initializer::Kind::normal ? 2 * first : first);
  std::vector<float> drawn(static_cast<size_t>(count));
  for (float& value : drawn) value = static_cast<float>(draw(initializer, random));
  return drawn;
}

void Parameter::write(Backend& backend, const std::vector<float>& from) const {
  require(std::ssize(from) == shape.elements(), name, " of ", shape, " cannot take ", from.size(),
          " values");
  kept().write(backend, 0, from);
}

Destination Parameter::gradient_destination() {
  return {.tensor = gradient, .add = std::exchange(has_gradient, true)};
}

Destination Parameter::gradient_or_scratch(Backend& backend) {
  return is_frozen ? Destination{backend.allocate(DType::fp32, weight.shape())}
                   : gradient_destination();
}

void Parameter::add_zero_gradient(Backend& backend) {
  if (!gradient_destination().add) backend.fill_zero(gradient);
}

Parameter& Parameters::declare(std::string name, Shape shape, Initializer initializer,
                               int64_t rows_multiple) {
  for (const auto* declared : {&all_, &frozen_}) {
    require(std::ranges::find(*declared, name, &Parameter::name) == declared->end(),
            "the model declares two parameters named ", name);
  }
  return (declares_frozen_ ? frozen_ : all_)
      .emplace_front(Parameter{.name = std::move(name),
                               .shape = shape,
                               .initializer = initializer,
                               .stored_rows = round_up(shape.rows(), rows_multiple),
                               .is_frozen = declares_frozen_});
}

int64_t Parameters::count() const { return elements_in(all_); }

int64_t Parameters::frozen_count() const { return elements_in(frozen_); }

std::vector<const Parameter*> Parameters::trained_and_frozen() const {
  std::vector<const Parameter*> both;
  for (const auto* declared : {&all_, &frozen_}) {
    for (const Parameter& parameter : *declared) both.push_back(&parameter);
  }
  return both;
}

void Parameters::will_load(const std::function<bool(const Parameter&)>& is_loaded) {
  for (auto* declared : {&all_, &frozen_}) {
    for (Parameter& parameter : *declared) {
      if (is_loaded(parameter)) parameter.initializer = Initializer::constant(0);
    }
  }
}

void Parameters::allocate(Backend& backend, DType compute, const FlatMemory& memory) {
  int64_t total = 0;
  for (Parameter& parameter : all_) {
    parameter.offset = total;
    parameter.extent = round_up(parameter.stored_rows * parameter.shape.columns(), alignment);
    total += parameter.extent;
  }
  total = round_up(total, memory.parts * alignment);
  const auto flat = [&](FlatMemory::Role role, DType dtype) {
    return memory.allocate ? memory.allocate(role, dtype, total) : zeros(backend, dtype, {total});
  };
  // First, since they gain most from memory that may run out.
  gradients_ = flat(FlatMemory::Role::gradients, DType::fp32);
  weights_ = flat(FlatMemory::Role::weights, DType::fp32);
  if (compute != DType::fp32) bf16_weights_ = flat(FlatMemory::Role::bf16_weights, compute);

  for (Parameter& parameter : all_) {
    const Shape stored = parameter.stored_shape();
    parameter.weight = weights_.slice(parameter.offset, stored);
    parameter.gradient = gradients_.slice(parameter.offset, stored);
    parameter.compute_weight =
        bf16_weights_ ? bf16_weights_.slice(parameter.offset, stored) : parameter.weight;
  }
  allocate_frozen(backend, compute);
}

void Parameters::allocate(std::shared_ptr<Sharding> sharding, Model& model, DType compute) {
  const auto [weights, gradients] = sharding->allocate(model, compute);
  weights_ = weights;
  gradients_ = gradients;
  sharding_ = std::move(sharding);
}

void Parameters::allocate_frozen(Backend& backend, DType compute) {
  // One buffer for each type, because the allocator rounds every request up.
  std::map<DType, std::vector<Parameter*>> by_type;
  for (Parameter& parameter : frozen_) {
    by_type[parameter.frozen_type(compute)].push_back(&parameter);
  }
  for (const auto& [dtype, parameters] : by_type) {
    int64_t total = 0;
    for (Parameter* parameter : parameters) {
      parameter->offset = total;
      total += round_up(parameter->stored_rows * parameter->shape.columns(), alignment);
    }
    const Tensor flat = zeros(backend, dtype, {total});
    for (Parameter* parameter : parameters) {
      parameter->compute_weight = parameter->weight =
          flat.slice(parameter->offset, parameter->stored_shape());
    }
  }
}

void Parameters::initialize(Backend& backend, uint64_t seed) {
  constexpr int64_t piece = int64_t{4} << 20;  // A whole embedding would raise the peak memory.
  for (const Parameter* parameter : trained_and_frozen()) {
    const ArrayPart part = parameter->kept();
    if (parameter->initializer.scale == 0) {
      backend.fill_zero(part.values);
      continue;
    }
    const int64_t end = part.first + part.values.elements();
    for (int64_t first = part.first; first < end; first += piece) {
      part.write(backend, first,
                 parameter->initial_values(seed, first, std::min(piece, end - first)));
    }
  }
  round_weights(backend);
}

void Parameters::round_weights(Backend& backend) const {
  if (bf16_weights_) backend.convert(weights_, 1, {bf16_weights_});
  if (sharding_) sharding_->forget_gathered();
}

void Parameters::forget_gradients() {
  for (Parameter& parameter : all_) parameter.has_gradient = false;
}

Tensor zeros(Backend& backend, DType dtype, Shape shape) {
  Tensor tensor = backend.allocate(dtype, shape);
  backend.fill_zero(tensor);
  return tensor;
}

}  // namespace ringtrain
