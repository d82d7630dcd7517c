#pragma once

#include <mutex>

#include "ringtrain/backends/reference/reference_backend.h"
#include "ringtrain/data/split.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/nn/ops.h"
#include "ringtrain/nn/replica.h"

namespace ringtrain {

/// Each input token picks a row of two logits, so a test can give any token any loss.
class LookupModel final : public Model {
 public:
  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<TextBatch>(any);
    const Tensor no_timing =
        zeros(tape.backend(), DType::fp32, {batch.inputs.sequences.longest, 2});
    return softmax_cross_entropy(tape, embedding(tape, batch.inputs, table_, no_timing, 1, {}),
                                 batch.labels);
  }
  double flops(const Examples& /*examples*/) const override { return 0; }

 private:
  Parameter& table_ = parameters().declare("table", {3, 2}, Initializer::normal(1));
};

struct LookupReplica {
  std::vector<float> weights() const { return to_host<float>(*backend, table().weight); }
  std::vector<float> gradient() const { return to_host<float>(*backend, table().gradient); }
  void set_weights(const std::vector<float>& values) const {
    write_tensor(*backend, values.data(), table().weight);
  }
  const Parameter& table() const { return replica.parameters().all()[0]; }

  std::unique_ptr<Backend> backend = make_reference_backend();
  Replica replica{*backend, std::make_unique<LookupModel>(), DType::fp32, 1};
};

/// Sentences of input tokens, whose labels are all 0. Threads may share it.
class Sentences final : public Split {
 public:
  explicit Sentences(std::vector<std::vector<int32_t>> sentences) : all_(std::move(sentences)) {}

  int64_t size() const override { return std::ssize(all_); }

  std::vector<ExampleSize> sizes(int64_t first, int64_t count) override {
    std::vector<ExampleSize> sizes;
    for (int64_t id = first; id < first + count; ++id) {
      const auto length = static_cast<int32_t>(all_[id].size());
      sizes.push_back({length, length});
    }
    return sizes;
  }

  Examples read(std::span<const int64_t> ids) override {
    const std::lock_guard lock(mutex_);
    TextExamples examples{.ids = {ids.begin(), ids.end()}};
    for (const int64_t id : ids) {
      ids_read.push_back(id);
      examples.inputs.tokens.insert(examples.inputs.tokens.end(), all_[id].begin(), all_[id].end());
      examples.inputs.offsets.push_back(static_cast<int32_t>(examples.inputs.tokens.size()));
    }
    examples.targets = {std::vector<int32_t>(examples.inputs.tokens.size()),
                        examples.inputs.offsets};
    return examples;
  }

  std::vector<int64_t> ids_read;

 private:
  std::vector<std::vector<int32_t>> all_;
  std::mutex mutex_;
};

}  // namespace ringtrain
