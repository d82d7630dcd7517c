#include "ringtrain/parallel/buckets.h"

#include <algorithm>

#include "ringtrain/core/error.h"

namespace ringtrain {

int64_t bucket_elements(const DeviceInfo& device, const Parameters& parameters,
                        std::optional<int64_t> threshold) {
  constexpr auto element_bytes = static_cast<int64_t>(sizeof(float));
  const int64_t default_bytes = (device.host_memory ? 4 : 32) << 20;
  // With a single bucket, a small model could not overlap communication with its backward pass.
  const int64_t usual =
      std::min(default_bytes / element_bytes, parameters.gradients().elements() / 4);
  return std::max<int64_t>(threshold ? *threshold / element_bytes : usual, 1);
}

std::vector<Bucket> cut_into_buckets(Parameters& parameters, int64_t min_elements, int shards) {
  const int64_t total = parameters.gradients().elements();
  // NCCL needs equal blocks, so a bucket may leave the tail of its last parameter to the next.
  const int64_t multiple = shards * Parameters::alignment;
  require(total % multiple == 0, "the parameters were not laid out for ", shards,
          " shards: give the Replica training_memory()");
  std::vector<Bucket> buckets(1);
  for (Parameter& parameter : parameters.all()) {
    Bucket& bucket = buckets.back();
    bucket.parameters.push_back(&parameter);
    const int64_t end = (parameter.offset + parameter.extent) / multiple * multiple;
    bucket.range.count = end - bucket.range.offset;
    if (bucket.range.count >= min_elements && end < total) buckets.push_back({.range = {end, 0}});
  }
  buckets.back().range.count = total - buckets.back().range.offset;
  return buckets;
}

}  // namespace ringtrain
