#include "ringtrain/backends/self_check/self_check.h"

#include <algorithm>
#include <cmath>

#include "ringtrain/backends/reference/reference_backend.h"
#include "ringtrain/core/error.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain {
namespace {

// Unlike read_floats(), this runs no kernel.
std::vector<float> floats_of(Backend& backend, const Tensor& tensor) {
  if (tensor.dtype() == DType::fp32) return to_host<float>(backend, tensor);
  const auto widened = [](const auto& values) {
    return std::vector<float>(values.begin(), values.end());
  };
  if (tensor.dtype() == DType::int32) return widened(to_host<int32_t>(backend, tensor));
  return widened(to_host<BFloat16>(backend, tensor));
}

/// The elements that lie further from the reference's than `tolerance` of its largest; NaN does.
int64_t count_wrong(std::span<const float> found, std::span<const float> expected,
                    double tolerance) {
  const auto [lowest, highest] = std::ranges::minmax(expected);
  const double allowed = tolerance * std::max(-lowest, highest);
  int64_t wrong = 0;
  for (size_t at = 0; at < found.size(); ++at) {
    wrong += std::abs(found[at] - expected[at]) <= allowed ? 0 : 1;
  }
  return wrong;
}

OpSample::Results run_to_the_end(const OpSample& sample, Backend& backend, DType compute) {
  try {
    OpSample::Results results = sample.run(backend, compute);
    synchronize(backend);
    return results;
  } catch (const Error& error) {
    fail(sample.op, " could not run: ", error.what());
  }
}

}  // namespace

std::vector<OpSample> SelfCheck::samples_of_attention() const {
  std::vector<OpSample> samples;
  for (const int64_t head_size : head_sizes) {
    std::ranges::move(attention_samples(head_size), std::back_inserter(samples));
  }
  return samples;
}

std::vector<OpSample> SelfCheck::other_samples(const DeviceInfo& device) const {
  std::vector<OpSample> samples{conversion_sample(), linear_sample()};
  if (convolution) samples.push_back(convolution_sample());
  for (const int64_t width : norm_widths) {
    for (const bool centered : {true, false}) {
      samples.push_back(layer_norm_sample(width, device.uses(FastPath::fused_bias), centered));
    }
  }
  std::ranges::move(language_model_samples(), std::back_inserter(samples));
  samples.insert(samples.end(), {cross_entropy_sample(10), cross_entropy_sample(4099),
                                 embedding_sample(), prediction_sample()});
  std::ranges::move(optimizer_samples(), std::back_inserter(samples));
  return samples;
}

std::string SelfCheck::find_mismatch(Backend& backend, std::span<const OpSample> samples) const {
  // Four last places of bf16, which also covers TF32.
  const double tolerance = compute == DType::bf16 || allow_tf32 ? 0x1p-6 : 1e-4;
  const auto reference = make_reference_backend();
  for (const OpSample& sample : samples) {
    const OpSample::Results found = run_to_the_end(sample, backend, compute);
    const OpSample::Results expected = sample.run(*reference, compute);
    for (size_t at = 0; at < found.size(); ++at) {
      const auto& [name, tensor] = found[at];
      if (!tensor) continue;
      const int64_t wrong = count_wrong(floats_of(backend, tensor),
                                        floats_of(*reference, expected[at].second), tolerance);
      if (wrong == 0) continue;
      return concat(sample.op, " gave ", counted(wrong, "wrong value"), " on ", backend.info().name,
                    ", in ", name, " of shape ", tensor.shape());
    }
  }
  return "";
}

}  // namespace ringtrain
