#include "conformance/conformance.h"

#include "conformance/checks.h"

namespace ringtrain {

void conformance::add_in_both_precisions(Cases& cases, const std::string& name,
                                         const std::function<void(Backend&, DType)>& check) {
  for (const DType compute : {DType::fp32, DType::bf16}) {
    cases.push_back({concat(name, '_', name_of(compute)),
                     [=](Backend& backend) { check(backend, compute); }, compute});
  }
}

std::vector<ConformanceCase> conformance_cases() {
  using namespace conformance;
  Cases cases;
  add_attention_cases(cases);
  add_convolution_cases(cases);
  add_elementwise_cases(cases);
  add_embedding_cases(cases);
  add_language_model_cases(cases);
  add_linear_cases(cases);
  add_loss_cases(cases);
  add_norm_cases(cases);
  add_optimizer_cases(cases);
  add_pool_cases(cases);
  add_residual_norm_cases(cases);
  add_row_cases(cases);
  add_composition_cases(cases);
  return cases;
}

}  // namespace ringtrain
