#pragma once

#include <cstddef>
#include <string_view>

namespace ringtrain {

/// Receives the events of a Communicator, so that a timeline can record them.
class CollectiveObserver {
 public:
  virtual ~CollectiveObserver() = default;

  virtual void started(std::string_view label, size_t bytes) = 0;
  /// Collectives finish in the order in which they start, so this refers to the oldest one.
  virtual void finished() = 0;
  /// This rank has just been blocked for `seconds`.
  virtual void waited(double seconds) = 0;
};

}  // namespace ringtrain
