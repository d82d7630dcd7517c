#pragma once

#include <optional>

#include "ringtrain/nn/optimizer_state.h"

namespace ringtrain {

/// A part of the flat gradient buffer that is summed in one collective.
struct Bucket {
  FlatRange range;
  /// The parameters that it waits for, in addition to those of earlier buckets.
  std::vector<Parameter*> parameters;
};

/// The least that a bucket holds, given --fusion_threshold in bytes.
int64_t bucket_elements(const DeviceInfo& device, const Parameters& parameters,
                        std::optional<int64_t> threshold);
/// Each bucket can be divided into `shards` equal, aligned blocks.
std::vector<Bucket> cut_into_buckets(Parameters& parameters, int64_t min_elements, int shards);

}  // namespace ringtrain
