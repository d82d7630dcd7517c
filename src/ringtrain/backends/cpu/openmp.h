#pragma once

#include <functional>

namespace ringtrain::cpu {

/// Calls work(0) to work(shares - 1) on the first of the `threads` threads that kernels use.
void run_on_threads(int threads, int shares, const std::function<void(int share)>& work);

/// With OMP_PROC_BIND or OMP_PLACES, OpenMP binds the main thread to one place as the program
/// loads. The rank would then count only one core, and its child processes would get only that one.
/// This gives the thread all places again. OpenMP still binds the other threads.
void unbind_main_thread();

}  // namespace ringtrain::cpu
