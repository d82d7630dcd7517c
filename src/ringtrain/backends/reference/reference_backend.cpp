#include "ringtrain/backends/reference/reference_backend.h"

#include "ringtrain/backends/reference/kernels.h"
#include "ringtrain/core/error.h"
#include "ringtrain/device/host_backend.h"

namespace ringtrain {
namespace reference {
namespace {

Kernels collect_kernels() {
  Kernels kernels;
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

class ReferenceBackend final : public HostBackend {
 public:
  ReferenceBackend() : HostBackend({.cache_memory = false}) {}

  const DeviceInfo& info() const override { return info_; }
  bool supports(const Op& op) override { return all_kernels().has(op); }

  std::string check_precision(DType compute) const override {
    if (compute != DType::fp32 && compute != DType::bf16) {
      refuse("the reference backend takes fp32 or bf16, not ", name_of(compute));
    }
    return {};
  }

 private:
  void execute(const Op& op) override { all_kernels().run(op); }

  DeviceInfo info_{.kind = "reference", .name = "double-precision loops"};
};

}  // namespace

const Kernels& all_kernels() {
  static const Kernels kernels = collect_kernels();
  return kernels;
}

}  // namespace reference

std::unique_ptr<Backend> make_reference_backend() {
  return std::make_unique<reference::ReferenceBackend>();
}

}  // namespace ringtrain
