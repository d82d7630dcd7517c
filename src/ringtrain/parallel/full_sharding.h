#pragma once

#include "ringtrain/parallel/gradient_sum.h"
#include "ringtrain/parallel/shard_store.h"

namespace ringtrain {

/// ZeRO-3: a rank keeps one shard of the weights, the gradients and the optimizer's state.
///
/// A pass is a fixed series of stages: the blocks in order and then, in training, in reverse. A
/// stage waits for what the one before it started. It then starts to gather the next stage's
/// weights and to reduce the last one's gradients, which overlaps both with its own ops. A rank
/// without examples goes through the same stages, so the ranks' collectives always match.
class FullSharding final : public Sharding, public GradientSum {
 public:
  /// Waits for every rank.
  FullSharding(Backend& backend, Communicator& world, const DeviceSettings& settings,
               const Features& features);

  const ShardRanks& ranks() const { return ranks_; }
  double waited_seconds() const { return store_->waited_seconds(); }

  Shards allocate(Model& model, DType compute) override;
  void begin_pass(bool training) override;
  void begin_forward(int block) override;
  void begin_backward(int block) override { advance_to(2 * blocks_ - block); }
  void use(const Parameter& parameter, int block, bool in_fp32) override;
  void end_pass() override;
  void forget_gathered() override { store_->forget_gathered(); }

  std::vector<FlatRange> own_ranges() const override;
  void begin_step(int64_t step) override;
  void send_ready() override;
  void send_rest() override;
  void update(Optimizer& optimizer) override;
  void drain() override;

 private:
  struct Pass {
    bool training = false;
    int stages = 0;
    int begun = 0;
  };

  int block_at(int stage) const { return stage < blocks_ ? stage : 2 * blocks_ - 1 - stage; }
  std::string label(const char* what, int unit) const;
  void advance_to(int stages_begun);
  void abandon();

  Backend& backend_;
  Communicator& world_;
  DeviceSettings settings_;
  Features features_;
  ShardRanks ranks_;
  std::optional<ShardStore> store_;
  int blocks_ = 0;

  int64_t step_ = 0;
  int64_t passes_ = 0;  ///< The training passes that this step has begun
  bool is_last_pass_ = false;
  std::optional<Pass> pass_;
};

/// Null unless the parameters are fully sharded.
inline std::shared_ptr<FullSharding> full_sharding_of(const Parameters& parameters) {
  return std::dynamic_pointer_cast<FullSharding>(parameters.sharding());
}

}  // namespace ringtrain
