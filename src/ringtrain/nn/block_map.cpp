#include "ringtrain/nn/block_map.h"

#include <algorithm>

#include "ringtrain/device/transfer.h"
#include "ringtrain/device/untouched_memory.h"
#include "ringtrain/nn/sample_examples.h"

namespace ringtrain {
namespace {

struct Mapper final : BlockObserver {
  void begin_forward(int block) override { map.blocks = block + 1; }
  void begin_backward(int /*block*/) override {}
  void use(const Parameter& parameter, int block, bool in_fp32) override {
    int& known = map.block_of.try_emplace(&parameter, block).first->second;
    if (known != block) known = outside_blocks;
    if (in_fp32) map.read_in_fp32.insert(&parameter);
  }

  BlockMap map;
};

void for_each_parameter(Parameters& parameters, const std::function<void(Parameter&)>& visit) {
  std::ranges::for_each(parameters.all(), visit);
  std::ranges::for_each(parameters.frozen(), visit);
}

void give_zero_weights(Backend& backend, Parameters& parameters, DType compute) {
  int64_t largest = 0;
  for_each_parameter(parameters, [&](Parameter& parameter) {
    largest = std::max(largest, parameter.stored_shape().elements());
  });
  // A CPU backend would keep the block in its cache for the rest of the job.
  const Tensor blank = backend.info().host_memory
                           ? Tensor(CachingAllocator(untouched_memory_source(), /*caching=*/false)
                                        .allocate(largest * sizeof(float)),
                                    DType::fp32, {largest})
                           : zeros(backend, DType::fp32, {largest});
  for_each_parameter(parameters, [&](Parameter& parameter) {
    const auto as = [&](DType dtype) {
      return blank.view_bytes(0, dtype, parameter.stored_shape());
    };
    parameter.weight = as(parameter.is_frozen ? parameter.frozen_type(compute) : DType::fp32);
    parameter.compute_weight = parameter.is_frozen ? parameter.weight : as(compute);
  });
}

}  // namespace

BlockMap map_blocks(Backend& backend, Model& model, DType compute, const Features& features) {
  give_zero_weights(backend, model.parameters(), compute);
  Mapper mapper;
  Tape tape(backend, compute, 0);
  tape.set_observer(&mapper);
  BatchLoader loader(backend, compute, 0);
  model.forward(tape, loader.load(sample_examples(features, 1, 1), 0));
  synchronize(backend);
  for_each_parameter(model.parameters(), [](Parameter& parameter) {
    parameter.weight = parameter.compute_weight = {};
  });
  return mapper.map;
}

}  // namespace ringtrain
