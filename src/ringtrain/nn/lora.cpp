#include "ringtrain/nn/lora.h"

#include <cmath>

namespace ringtrain {
namespace {

int64_t width_of(const std::vector<LoraDense::Part>& parts) {
  int64_t width = 0;
  for (const LoraDense::Part& part : parts) width += part.width;
  return width;
}

/// Adds `part` to the columns of `whole` from `column` on, in place if it can.
Variable add_to_columns(Tape& tape, Variable whole, int64_t column, const Variable& part) {
  const int64_t count = part.value.columns();
  Variable sum{writable(tape.backend(), std::move(whole.value))};
  if (tape.training()) sum.gradient = Gradient(sum.value);
  tape.backend().run(ops::CopyColumns{part.value, 0, count, {sum.value, true}, column});
  tape.record(sum, {whole.gradient, part.gradient}, {},
              [column, count, to_whole = whole.gradient, to_part = part.gradient](
                  Backend& backend, const Tensor& given) {
                if (count == given.columns()) {
                  to_part.add(backend, given);
                } else {
                  backend.run(ops::CopyColumns{given, column, count, to_part.destination(backend)});
                }
                to_whole.add(backend, given);
              });
  return sum;
}

}  // namespace

LoraDense::LoraDense(Parameters& parameters, const std::string& name, int64_t in,
                     const std::vector<Part>& parts, Dense::Options options,
                     const LoraSettings& lora)
    : dense_(parameters, name, in, width_of(parts), options), lora_(lora) {
  if (lora.rank == 0) return;
  const bool was_frozen = parameters.declare_as_frozen(false);
  // PEFT starts A from the same distribution.
  const Initializer uniform{Initializer::Kind::uniform, 1 / std::sqrt(static_cast<double>(in))};
  int64_t column = 0;
  for (const auto& [part, width] : parts) {
    const std::string prefix = part.empty() ? name : concat(name, '/', part);
    Parameter& a = parameters.declare(prefix + "/lora_a", {lora.rank, in}, uniform);
    Parameter& b =
        parameters.declare(prefix + "/lora_b", {width, lora.rank}, Initializer::constant(0));
    adapters_.push_back({&a, &b, column});
    column += width;
  }
  parameters.declare_as_frozen(was_frozen);
}

DeferredBias LoraDense::with_deferred_bias(Tape& tape, const Variable& input,
                                           const Tensor& row_keys) const {
  DeferredBias result = dense_.with_deferred_bias(tape, input);
  result.output = adapt(tape, input, std::move(result.output), row_keys);
  return result;
}

Variable LoraDense::adapt(Tape& tape, const Variable& input, Variable output,
                          const Tensor& row_keys) const {
  for (const auto& [a, b, column] : adapters_) {
    const Variable kept = dropout(tape, input, tape.dropout(lora_.dropout, row_keys));
    const Variable narrow = multiply(tape, linear(tape, kept, *a, nullptr), lora_.scale());
    output = add_to_columns(tape, std::move(output), column, linear(tape, narrow, *b, nullptr));
  }
  return output;
}

bool is_lora_adapter(const Parameter& parameter) {
  return parameter.name.ends_with("/lora_a") || parameter.name.ends_with("/lora_b");
}

}  // namespace ringtrain
