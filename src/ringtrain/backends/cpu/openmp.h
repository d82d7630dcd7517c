#pragma once

#include <functional>

namespace ringtrain::cpu {

/// Calls work(0) to work(shares - 1) on the first of the `threads` threads that kernels use.
void run_on_threads(int threads, int shares, const std::function<void(int share)>& work);

/// Undoes OMP_PROC_BIND and OMP_PLACES for the first `threads` threads, which may then use all
/// places. OpenMP binds the main thread to one place as the program loads. The rank would then
/// count only one core, and its child processes would get only that one.
void unbind_threads(int threads);

}  // namespace ringtrain::cpu
