#pragma once

#include "ringtrain/nn/layers.h"

namespace ringtrain {

struct LoraSettings {
  int64_t rank = 0;  ///< Zero for no adapters
  float alpha = 16;
  float dropout = 0;

  float scale() const { return alpha / static_cast<float>(rank); }
};

/// A Dense with low-rank adapters (LoRA). An adapter adds scale * B(A(dropout(input))) to its part
/// of the output. B starts as zero, so the layer starts as the Dense alone.
///
/// Adapters are always trained. To freeze the Dense, use Parameters::declare_as_frozen().
class LoraDense {
 public:
  /// One of several projections that share a GEMM. Its adapter is named NAME/PART/lora_a and
  /// NAME/PART/lora_b, or NAME/lora_a and NAME/lora_b if the part has no name.
  struct Part {
    std::string name;
    int64_t width;
  };

  LoraDense(Parameters& parameters, const std::string& name, int64_t in,
            const std::vector<Part>& parts, Dense::Options options, const LoraSettings& lora);

  /// `row_keys` are for the adapters' dropout.
  Variable operator()(Tape& tape, const Variable& input, const Tensor& row_keys) const {
    return adapt(tape, input, dense_(tape, input), row_keys);
  }
  DeferredBias with_deferred_bias(Tape& tape, const Variable& input, const Tensor& row_keys) const;

 private:
  struct Adapter {
    Parameter* a;
    Parameter* b;
    int64_t column;
  };

  Variable adapt(Tape& tape, const Variable& input, Variable output, const Tensor& row_keys) const;

  Dense dense_;
  LoraSettings lora_;
  std::vector<Adapter> adapters_;
};

/// Whether the parameter is the A or the B of an adapter.
bool is_lora_adapter(const Parameter& parameter);

}  // namespace ringtrain
