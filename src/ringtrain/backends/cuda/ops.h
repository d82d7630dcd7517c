#pragma once

#include "ringtrain/device/ops/kernel_table.h"

/// The ops, under their plain names, and the files that have their kernels.
namespace ringtrain::cuda {

using namespace ops;

class CudaBackend;
using Kernels = KernelTable<CudaBackend&>;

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

}  // namespace ringtrain::cuda
