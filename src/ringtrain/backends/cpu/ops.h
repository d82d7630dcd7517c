#pragma once

#include <functional>

#include "ringtrain/backends/cpu/cpu_backend.h"
#include "ringtrain/backends/cpu/primitives.h"
#include "ringtrain/device/host_backend.h"

namespace ringtrain::cpu {

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(const BackendOptions& options, CpuGemms products);

  const DeviceInfo& info() const override { return info_; }
  std::string check_precision(DType compute) const override;

  void convert(const Tensor& from, float scale, const Destination& to) override;
  void linear(const Linear& op) override;
  void linear_backward(const Linear& op, const LayerGradients& gradients) override;
  void convolution(const Convolution& op) override;
  void convolution_backward(const Convolution& op, const LayerGradients& gradients) override;
  void max_pool(const MaxPool& op) override;
  void max_pool_backward(const MaxPool& op, const Tensor& output_gradient,
                         const Tensor& input_gradient) override;
  Tensor pooled_convolution(const PooledConvolution& op) override;
  void pooled_convolution_backward(const PooledConvolution& op, const Tensor& notes,
                                   const LayerGradients& gradients) override;
  void embedding(const Embedding& op) override;
  void embedding_backward(const Embedding& op, const Tensor& output_gradient,
                          const Destination& table_gradient) override;
  void residual_norm(const ResidualNorm& op) override;
  void residual_norm_backward(const ResidualNorm& op,
                              const ResidualNormGradients& gradients) override;
  void attention(const Attention& op) override;
  void attention_backward(const Attention& op, const AttentionGradients& gradients) override;
  void softmax_cross_entropy(const SoftmaxCrossEntropy& op) override;
  void tally(const Tally& op) override;
  void best_classes(const BestClasses& op) override;
  void gather_rows(const GatherRows& op) override;
  void sum_squares(const Tensor& values, const Destination& sum) override;
  void guard_update(const Tensor& sum_of_squares, float clip_norm, const Tensor& guard) override;
  void adam(const Update& update, const Adam& rule) override;
  void momentum(const Update& update, const Momentum& rule) override;
  void adafactor(const Update& update, const Adafactor& rule) override;

 private:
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

  Resources resources_;
  Primitives primitives_;
  bool native_bf16_;
  bool own_gemms_;
  DeviceInfo info_;
};

}  // namespace ringtrain::cpu
