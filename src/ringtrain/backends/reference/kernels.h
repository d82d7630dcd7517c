#pragma once

#include "ringtrain/device/ops/kernel_table.h"

/// Each kernel widens its operands, computes in fp64, and rounds each result once.
namespace ringtrain::reference {

using namespace ops;
using Kernels = KernelTable<>;

/// It has every op. The CPU backend falls back to it.
const Kernels& all_kernels();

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

}  // namespace ringtrain::reference
