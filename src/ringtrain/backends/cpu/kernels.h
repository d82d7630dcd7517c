#pragma once

#include <functional>

#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/backends/cpu/primitives.h"
#include "ringtrain/device/host_backend.h"
#include "ringtrain/device/ops/kernel_table.h"

namespace ringtrain::cpu {

class CpuBackend;
using Kernels = KernelTable<CpuBackend&>;

void add_adafactor_kernels(Kernels& kernels);
void add_attention_kernels(Kernels& kernels);
void add_convolution_kernels(Kernels& kernels);
void add_elementwise_kernels(Kernels& kernels);
void add_embedding_kernels(Kernels& kernels);
void add_feed_forward_kernels(Kernels& kernels);
void add_linear_kernels(Kernels& kernels);
void add_loss_kernels(Kernels& kernels);
void add_norm_kernels(Kernels& kernels);
void add_optimizer_kernels(Kernels& kernels);
void add_pool_kernels(Kernels& kernels);
void add_residual_norm_kernels(Kernels& kernels);
void add_rope_kernels(Kernels& kernels);
void add_row_kernels(Kernels& kernels);

/// What the kernels get: the threads, the libraries, and the steps that several of them share.
class CpuBackend final : public HostBackend {
 public:
  CpuBackend(const BackendOptions& options, CpuGemms gemms);

  const DeviceInfo& info() const override { return info_; }
  std::string check_precision(DType compute) const override;

  void copy(const Tensor& from, const Tensor& to, Stream stream) override;
  bool supports(const Op& op) override { return kernels_.has(*this, op); }

  const Resources& resources() const { return resources_; }
  Primitives& primitives() { return primitives_; }

  /// With our own kernels or oneDNN's.
  void multiply(const Gemm& gemm);
  /// The tensor, or an fp32 copy if it is bf16 and oneDNN is not to be given that.
  Tensor for_library(const Tensor& tensor);
  /// Has `produce` fill `to`, by way of a temporary tensor if oneDNN cannot write there itself.
  void from_library(const Destination& to, bool can_add,
                    const std::function<void(const Destination&)>& produce);
  /// Turns the output's gradient, in place, into that of what went into the activation, and finds
  /// the bias's gradient in the same pass.
  void undo_activation(Activation activation, float dropout_rate, const Tensor& output,
                       const LayerGradients& gradients);
  void zero_parameter_gradients(const LayerGradients& gradients);

 private:
  void execute(const Op& op) override;

  Kernels kernels_;
  ThreadScratch scratch_;
  Resources resources_;
  Primitives primitives_;
  bool native_bf16_;
  bool own_gemms_;
  DeviceInfo info_;
};

}  // namespace ringtrain::cpu
