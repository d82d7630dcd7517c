#include "ringtrain/doctor/checks.h"
#include "ringtrain/parallel/gpu_self_check.h"

namespace ringtrain {
namespace {

constexpr const char* do_not_train =
    "Do not train here. If other nodes pass, tell this one's administrators; if none does, load "
    "the libraries that ringtrain was built with, and unset LD_PRELOAD and NVIDIA_TF32_OVERRIDE.";
constexpr const char* fall_back =
    "A job would fall back to unfused attention, which is slower. Check that one with "
    "RINGTRAIN_CUDA_DISABLE=fused_attention.";

/// Enough ops to reach cuBLAS, cuDNN, oneDNN and our own kernels on this node's hardware.
std::vector<std::vector<OpSample>> samples_by_op(const DeviceInfo& device) {
  return {{linear_sample()},
          {convolution_sample()},
          attention_samples(64),
          {layer_norm_sample(512, device.uses(FastPath::fused_bias))},
          {cross_entropy_sample(10), cross_entropy_sample(4099)},
          {embedding_sample()},
          optimizer_samples()};
}

}  // namespace

Findings check_ops(Backend& backend, const DeviceSettings& settings) {
  Findings findings;
  std::vector<std::string> right;
  if (const std::string slow = backend.check_precision(settings.compute_type()); !slow.empty()) {
    findings.push_back({Verdict::warning, slow, "Pass --precision=fp32."});
  }
  const SelfCheck check = self_check_for(settings, nullptr);
  for (const std::vector<OpSample>& samples : samples_by_op(backend.info())) {
    const std::string& op = samples.front().op;
    try {
      if (const std::string mismatch = check.find_mismatch(backend, samples); !mismatch.empty()) {
        const bool can_fall_back = op == "attention" && !backend.info().host_memory &&
                                   backend.info().uses(FastPath::fused_attention);
        findings.push_back({Verdict::failure, mismatch, can_fall_back ? fall_back : do_not_train});
      } else {
        right.push_back(op);
      }
    } catch (const Error& error) {
      findings.push_back(Finding::from_message(Verdict::failure, error.what()));
      break;  // After one error a GPU refuses all further work.
    }
  }
  if (!right.empty()) {
    findings.push_back(ok_finding("these ops match the reference in ",
                                  name_of(settings.compute_type()), ": ", join(right, ", ")));
  }
  return findings;
}

}  // namespace ringtrain
