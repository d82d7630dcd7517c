#include "ringtrain/nn/tape.h"

#include <algorithm>
#include <utility>

namespace ringtrain {
namespace {

bool needs_no_gradient(const Parameter* parameter) {
  return parameter == nullptr || parameter->is_frozen;
}

}  // namespace

Tensor writable(Backend& backend, Tensor tensor) {
  if (tensor.is_exclusive()) return tensor;
  Tensor copy = backend.allocate(tensor.dtype(), tensor.shape());
  backend.copy(tensor, copy, Stream::compute);
  return copy;
}

Destination Gradient::destination(Backend& backend) const {
  if (!sum_) return {};
  const bool started = !is_zero();
  if (!started) {
    *sum_ = {fresh(backend)};
  } else if (sum_->may_be_shared) {
    *sum_ = {writable(backend, std::move(sum_->tensor))};
  }
  return {.tensor = sum_->tensor.reshaped(shape_), .add = started};
}

void Gradient::add(Backend& backend, const Tensor& part) const {
  if (!sum_) return;
  if (is_zero() && part.dtype() == dtype_) {
    *sum_ = {.tensor = part.reshaped(shape_), .may_be_shared = true};
  } else {
    backend.convert(part, 1, destination(backend));
  }
}

Tensor Gradient::take(Backend& backend) const { return writable(backend, take_to_read(backend)); }

Tensor Gradient::take_to_read(Backend& backend) const {
  // An activation that the loss does not depend on has gathered nothing.
  if (is_zero()) return zeros(backend, dtype_, shape_);
  return std::exchange(*sum_, {}).tensor.reshaped(shape_);
}

Gradient Gradient::reshaped(Shape shape) const {
  Gradient view = *this;
  view.shape_ = shape;
  return view;
}

Variable Tape::output(DType dtype, Shape shape) const {
  const Tensor value = backend_.allocate(dtype, shape);
  return {value, training() ? Gradient(value) : Gradient()};
}

Dropout Tape::dropout(float rate, const Tensor& row_keys) {
  if (!training()) return {};
  return {.rate = rate, .site = dropout_sites_++, .row_keys = row_keys};
}

void Tape::note_use(const Parameter& parameter, bool in_fp32) const {
  if (observer_ != nullptr) observer_->use(parameter, block_, in_fp32);
}

void Tape::note_uses(const std::vector<Parameter*>& uses) const {
  for (const Parameter* parameter : uses) {
    if (parameter != nullptr) note_use(*parameter);
  }
}

void Tape::add_entry(std::vector<Parameter*> uses, std::function<void(Backend&)> step) {
  for (Parameter* parameter : uses) ++parameter->pending_uses;
  entries_.push_back({std::move(uses), std::move(step)});
}

void Tape::record(std::vector<Parameter*> uses, std::function<void(Backend&)> step) {
  note_uses(uses);
  if (!training()) return;
  std::erase_if(uses, needs_no_gradient);
  add_entry(std::move(uses), std::move(step));
}

void Tape::record(const Variable& output, std::initializer_list<Gradient> inputs,
                  std::vector<Parameter*> uses, std::function<void(Backend&, Tensor)> step) {
  note_uses(uses);
  if (!training()) return;
  std::erase_if(uses, needs_no_gradient);
  if (uses.empty() && std::ranges::none_of(inputs, &Gradient::is_wanted)) return;
  add_entry(uses, [uses, gradient = output.gradient, step = std::move(step)](Backend& backend) {
    if (!gradient.is_zero()) return step(backend, gradient.take_to_read(backend));
    // Zeros would do as well, unless the unused branch has an infinity to multiply them by.
    for (Parameter* parameter : uses) parameter->add_zero_gradient(backend);
  });
}

void Tape::offer_recipe(const Tensor& output, Recipe recipe) {
  if (!uses_recipes_) return;
  offered_ = output;
  recipe_ = std::move(recipe);
}

Tape::Recipe Tape::recipe_for(const Tensor& value) const {
  const bool matches = value.raw() == offered_.raw() && value.shape() == offered_.shape();
  return matches ? recipe_ : Recipe();
}

std::vector<Variable> Tape::block(const std::function<std::vector<Variable>(Tape&)>& body) {
  if (observer_ == nullptr || block_ != outside_blocks) return run_or_keep(body);
  block_ = blocks_begun_++;
  observer_->begin_forward(block_);
  std::vector<Variable> outputs = run_or_keep(body);
  const int index = std::exchange(block_, outside_blocks);
  if (training()) {
    add_entry({}, [observer = observer_, index](Backend&) { observer->begin_backward(index); });
  }
  return outputs;
}

std::vector<Variable> Tape::run_or_keep(const std::function<std::vector<Variable>(Tape&)>& body) {
  if (!recomputes_) {
    // A recipe must not leave its block, whose parameters may not be gathered when it is used.
    offer_recipe({}, {});
    std::vector<Variable> outputs = body(*this);
    offer_recipe({}, {});
    return outputs;
  }
  const size_t first_entry = entries_.size();
  const uint32_t first_site = dropout_sites_;
  std::vector<Variable> outputs = body(*this);

  // Dropping the block's entries frees what they saved. Their parameters stay pending.
  Entry block;
  for (; entries_.size() > first_entry; entries_.pop_back()) {
    std::ranges::copy(entries_.back().uses, std::back_inserter(block.uses));
  }
  std::vector<Gradient> gradients;
  std::ranges::transform(outputs, std::back_inserter(gradients), &Variable::gradient);
  block.replay = [body, first_site, gradients, outermost = block_](Tape& tape) {
    tape.dropout_sites_ = first_site;
    tape.block_ = outermost;
    const std::vector<Variable> again = body(tape);
    for (size_t index = 0; index < gradients.size(); ++index) {
      const Gradient& gathered = gradients[index];
      // An input that is also an output has gathered its gradient in the right place already.
      if (gathered.is_zero() || gathered == again.at(index).gradient) continue;
      again.at(index).gradient.add(tape.backend_, gathered.take_to_read(tape.backend_));
    }
  };
  entries_.push_back(std::move(block));
  return outputs;
}

int64_t Tape::blocks_to_recompute() const {
  return std::ranges::count_if(entries_, [](const Entry& entry) { return !entry.step; });
}

void Tape::backward(const std::function<void()>& after_op) {
  offer_recipe({}, {});
  while (!entries_.empty()) {
    {
      const Entry entry = std::move(entries_.back());
      entries_.pop_back();
      entry.step ? entry.step(backend_) : entry.replay(*this);
      for (Parameter* parameter : entry.uses) --parameter->pending_uses;
    }
    if (after_op) after_op();
  }
}

}  // namespace ringtrain
