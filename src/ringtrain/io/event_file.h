#pragma once

#include <cstdint>
#include <vector>

#include "ringtrain/core/files.h"

/// TensorBoard's event files. We write only scalars, which are simple enough without protobuf.
namespace ringtrain {

using Scalars = std::vector<std::pair<std::string, double>>;

/// The events from one start or resume of a run. The file is created by the first append().
class EventFile {
 public:
  /// TensorBoard discards the events from `first_step` onward in the folder's earlier files.
  EventFile(Path folder, int64_t first_step)
      : folder_(std::move(folder)), first_step_(first_step) {}

  void append(int64_t step, const Scalars& scalars);

 private:
  Path folder_;
  int64_t first_step_;
  Path path_;
};

/// The checksum that frames each record: CRC-32C, rotated and offset.
uint32_t masked_crc(std::string_view bytes);

}  // namespace ringtrain
