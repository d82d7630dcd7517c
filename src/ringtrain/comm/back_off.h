#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

/// What a thread does between two polls, when nothing has moved for `idle_seconds`.
namespace ringtrain {

inline constexpr double max_sleep_seconds = 2e-3;

/// Spins at first, to keep the latency low. Then it yields, because the rank that it waits for may
/// need this core. Finally it sleeps for 1% of the time that it has already waited.
inline void back_off(double idle_seconds) {
  constexpr double spin_seconds = 20e-6;
  constexpr double yield_seconds = 10e-3;
  if (idle_seconds < spin_seconds) return;
  if (idle_seconds < yield_seconds) return std::this_thread::yield();
  std::this_thread::sleep_for(
      std::chrono::duration<double>(std::min(idle_seconds / 100, max_sleep_seconds)));
}

/// For a thread that shares its core with the program's own work, so it must sleep early. It still
/// spins for longer than a sleeping peer takes to wake up. Otherwise two ranks could sleep in
/// turns.
inline void back_off_in_background(double idle_seconds) {
  constexpr double spin_seconds = 100e-6;
  if (idle_seconds < spin_seconds) return;
  std::this_thread::sleep_for(
      std::chrono::duration<double>(std::min(idle_seconds / 8, max_sleep_seconds)));
}

}  // namespace ringtrain
