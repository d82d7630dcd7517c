#include "ringtrain/backends/cpu/cpu_backend.h"

#include "ringtrain/backends/cpu/kernels.h"
#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/core/error.h"

namespace ringtrain {
namespace cpu {
namespace {

std::optional<bool> read_switch(const char* name) {
  const std::string setting = environment(name).value_or("");
  if (setting.empty()) return std::nullopt;
  if (setting != "on" && setting != "off") {
    refuse(name, " is '", setting, "'; set it to on or off, or unset it.");
  }
  return setting == "on";
}

bool choose_native_bf16(Bf16Support support) {
  return read_switch("RINGTRAIN_CPU_NATIVE_BF16").value_or(support == Bf16Support::native) &&
         support != Bf16Support::none;
}

// At the baseline level, which is all that we have outside x86, oneDNN knows the processor better.
bool choose_own_gemms(VectorLevel level) {
  return read_switch("RINGTRAIN_CPU_OWN_PRODUCTS").value_or(level != VectorLevel::baseline);
}

Kernels collect_kernels() {
  Kernels kernels;
  add_adafactor_kernels(kernels);
  add_attention_kernels(kernels);
  add_convolution_kernels(kernels);
  add_elementwise_kernels(kernels);
  add_embedding_kernels(kernels);
  add_feed_forward_kernels(kernels);
  add_linear_kernels(kernels);
  add_loss_kernels(kernels);
  add_norm_kernels(kernels);
  add_optimizer_kernels(kernels);
  add_pool_kernels(kernels);
  add_residual_norm_kernels(kernels);
  add_rope_kernels(kernels);
  add_row_kernels(kernels);
  return kernels;
}

}  // namespace

CpuBackend::CpuBackend(const BackendOptions& options, CpuGemms gemms)
    : HostBackend(options),
      kernels_(collect_kernels()),
      scratch_(options.cache_memory),
      resources_{*this, options.threads, choose_vector_level(), scratch_},
      primitives_(resources_),
      native_bf16_(choose_native_bf16(primitives_.bf16_support())),
      own_gemms_(gemms == CpuGemms::fastest && choose_own_gemms(resources_.vectors)),
      info_{.kind = "cpu",
            .name = processor_name(),
            .libraries = {{"oneDNN", Primitives::version()}}} {
  require(options.threads >= 1, "the CPU backend needs a thread, and was given ", options.threads);
}

void CpuBackend::execute(const Op& op) {
  if (supports(op)) return kernels_.run(*this, op);
  reference::all_kernels().run(op);
}

std::string CpuBackend::check_precision(DType compute) const {
  if (compute == DType::fp32) return {};
  if (compute != DType::bf16) {
    refuse("the CPU computes in fp32 or bf16, not ", name_of(compute));
  }
  if (primitives_.bf16_support() != Bf16Support::native) {
    return "bf16 is slower than fp32 here, because this processor offers no bf16 instructions "
           "(AVX512-BF16 or AMX). The results are correct; use --precision=fp32 for speed.";
  }
  return native_bf16_ ? "" : "bf16 is slower than fp32 while RINGTRAIN_CPU_NATIVE_BF16 is off.";
}

}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options, CpuGemms gemms) {
  return std::make_unique<cpu::CpuBackend>(options, gemms);
}

}  // namespace ringtrain
