#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ringtrain/io/append_buffer.h"

/// TensorBoard's event files. We write only scalars, which are simple enough without protobuf.
namespace ringtrain {

using Scalars = std::vector<std::pair<std::string, double>>;

/// The events from one start or resume of a run. A file is created only if there are events.
class EventFile {
 public:
  /// TensorBoard discards the events from `first_step` onward in the folder's earlier files.
  EventFile(Path folder, int64_t first_step)
      : folder_(std::move(folder)), first_step_(first_step) {}

  void add(int64_t step, const Scalars& scalars);
  /// Writes the events. After a WriteError, the next call writes what is missing.
  void flush();

 private:
  Path folder_;
  int64_t first_step_;
  std::optional<AppendBuffer> file_;
};

/// The checksum that frames each record: CRC-32C, rotated and offset.
uint32_t masked_crc(std::string_view bytes);

}  // namespace ringtrain
