#pragma once

#include "conformance/conformance.h"
#include "conformance/stage.h"

/// Each file of this folder adds the cases of some ops. A check_ function compares a backend with
/// the reference, and a differentiate_ function with finite differences of its own forward op.
namespace ringtrain::conformance {

using Cases = std::vector<ConformanceCase>;

/// Adds NAME_fp32 and NAME_bf16.
void add_in_both_precisions(Cases& cases, const std::string& name,
                            const std::function<void(Backend&, DType)>& check);

void add_attention_cases(Cases& cases);
void add_convolution_cases(Cases& cases);
void add_elementwise_cases(Cases& cases);
void add_embedding_cases(Cases& cases);
void add_language_model_cases(Cases& cases);
void add_linear_cases(Cases& cases);
void add_loss_cases(Cases& cases);
void add_norm_cases(Cases& cases);
void add_optimizer_cases(Cases& cases);
void add_pool_cases(Cases& cases);
void add_residual_norm_cases(Cases& cases);
void add_row_cases(Cases& cases);
void add_composition_cases(Cases& cases);

}  // namespace ringtrain::conformance
