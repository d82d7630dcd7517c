#pragma once

#include <cstdint>
#include <vector>

#include "ringtrain/core/files.h"

/// TensorBoard's event files. Only scalars are of use here, which is too little to need protobuf.
namespace ringtrain {

using Scalars = std::vector<std::pair<std::string, double>>;

/// One start of a run. The file appears with its first scalars.
class EventFile {
 public:
  /// TensorBoard forgets what earlier files of the folder have from `first_step` on.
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
