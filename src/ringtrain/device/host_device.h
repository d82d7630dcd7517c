#pragma once

/// Marks a function that both the CPU's and the GPU's kernels call.
#ifdef __CUDACC__
#define RINGTRAIN_HOST_DEVICE __host__ __device__
#else
#define RINGTRAIN_HOST_DEVICE
#endif
