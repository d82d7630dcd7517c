#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <span>
#include <vector>

/// How benchmarks/allreduce times one library. gloo_allreduce.py does the same.
struct TimedLibrary {
  int rank;
  int ranks;
  /// Sums the values of all ranks, and returns where the result is.
  std::function<const float*(std::span<float>)> sum;
  std::function<void(std::span<double>)> keep_maxima;
  std::function<void()> barrier;

  /// For each size, prints the bytes and the median of the slowest rank's seconds.
  void run() const {
    constexpr int iterations = 101;
    for (size_t bytes = 64 << 10; bytes <= 16 << 20; bytes *= 2) {
      std::vector<float> values(bytes / sizeof(float));
      std::vector<double> seconds;
      for (int iteration = 0; iteration < iterations; ++iteration) {
        std::ranges::fill(values, static_cast<float>(rank + iteration));
        // A rank that waited long at the first barrier may have been asleep.
        barrier();
        barrier();
        const auto start = std::chrono::steady_clock::now();
        const float* result = sum(values);
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        seconds.push_back(taken.count());
        const int expected = ranks * iteration + ranks * (ranks - 1) / 2;
        const auto right = std::count(result, result + values.size(), static_cast<float>(expected));
        if (right != std::ssize(values)) std::abort();
      }
      keep_maxima(seconds);
      std::ranges::sort(seconds);
      if (rank == 0) std::printf("%zu %.9f\n", bytes, seconds[iterations / 2]);
    }
  }
};
