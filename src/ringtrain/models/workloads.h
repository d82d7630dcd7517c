#pragma once

#include <optional>
#include <span>

#include "ringtrain/models/registry.h"

namespace ringtrain {

/// Sentences like those of a real corpus: log-normal lengths, and ids that follow Zipf's law.
struct RaggedText {
  int64_t tokens_per_rank = 4096;  ///< A batch takes as many whole sentences as fit in this
  double mean_length = 30;
  double log_deviation = 0.6;  ///< The standard deviation of the length's logarithm
  int32_t max_length = 256;
};

/// A model and a batch shape to time. The data is random, so no files are needed.
struct Workload {
  std::string hparams_set;
  Features features;
  int64_t examples_per_rank = 0;
  int32_t sequence_length = 0;       ///< Of inputs and targets alike; zero for images
  std::optional<RaggedText> ragged;  ///< Takes the place of the two numbers above

  int64_t examples_per_gpu = 0;  ///< If that differs from a CPU's

  Workload on(const DeviceInfo& device) const {
    Workload sized = *this;
    if (!device.host_memory && examples_per_gpu > 0) sized.examples_per_rank = examples_per_gpu;
    return sized;
  }
  /// Images, or target tokens. A ragged batch may have a few less.
  int64_t items_per_rank() const {
    return ragged ? ragged->tokens_per_rank : examples_per_rank * item_multiple();
  }
  /// The items of every batch are a multiple of this.
  int64_t item_multiple() const { return std::max(sequence_length, 1); }
  const char* unit() const {
    return std::holds_alternative<TextFeatures>(features) ? "tokens" : "images";
  }
};

const Registry<Workload>& workloads();

/// Examples for a workload; the same id gives the same example.
class RandomExamples {
 public:
  explicit RandomExamples(Workload workload);

  /// One for an image, and otherwise the tokens of the target, which is as long as the input.
  int32_t items_in(int64_t id) const;
  int64_t items_in(std::span<const int64_t> ids) const;
  /// The ids from `first` on that fill one rank's batch.
  std::vector<int64_t> batch_from(int64_t first) const;
  Examples read(std::span<const int64_t> ids) const;

 private:
  Workload workload_;
  // An example is a window into one of these, which costs about what reading a real one does.
  std::vector<uint8_t> pixels_;
  std::vector<int32_t> tokens_;
};

}  // namespace ringtrain
