#include "ringtrain/parallel/full_sharding.h"

namespace ringtrain {
namespace {

constexpr const char* same_blocks_fix =
    "With full sharding, every pass must run the same blocks with the same parameters. "
    "--strategy=sharded has no such rule.";

}  // namespace

FullSharding::FullSharding(Backend& backend, Communicator& world, const DeviceSettings& settings,
                           const Features& features)
    : backend_(backend),
      world_(world),
      settings_(settings),
      features_(features),
      ranks_(world, settings) {}

Sharding::Shards FullSharding::allocate(Model& model, DType compute) {
  require(!store_, "a Replica needs a training_memory() of its own to be fully sharded");
  BlockMap map;
  world_.together("finding the model's blocks",
                  [&] { map = map_blocks(backend_, model, compute, features_); });
  blocks_ = map.blocks;
  const ShardLayout layout(model.parameters(), map, compute, ranks_.group().size());
  return store_.emplace(backend_, ranks_, settings_, layout, compute).shards();
}

std::string FullSharding::label(const char* what, int unit) const {
  return concat(pass_ && !pass_->training ? "the evaluation" : concat("step ", step_ + 1), ", the ",
                what,
                unit == outside_blocks ? " outside the blocks" : concat(" of block ", unit + 1));
}

void FullSharding::begin_pass(bool training) {
  if (pass_) abandon();
  require(!training || !is_last_pass_, "a backward pass is adding to gradients that step ",
          step_ + 1, " has already sent. Call send_ready_gradients() only in the last learn() of ",
          "a step, and begin_step() before a retry.");
  pass_ = {.training = training, .stages = training ? 2 * blocks_ : blocks_};
  if (training) ++passes_;
  store_->gather(outside_blocks, label("weights", outside_blocks));
  store_->hand_over();
  if (blocks_ > 0) store_->gather(0, label("weights", 0));
}

void FullSharding::begin_forward(int block) {
  require(block < blocks_, "the model runs more than the ", counted(blocks_, "block"),
          " that it ran in its first pass. ", same_blocks_fix);
  advance_to(block + 1);
}

void FullSharding::use(const Parameter& parameter, int block, bool /*in_fp32*/) {
  require(parameter.block == outside_blocks || parameter.block == block, parameter.name,
          " is used outside block ", parameter.block + 1,
          ", which was its only use in the model's first pass. ", same_blocks_fix);
  store_->poll();
}

void FullSharding::advance_to(int stages_begun) {
  while (pass_->begun < stages_begun) {
    const int stage = pass_->begun++;
    store_->hand_over();
    if (stage + 1 < pass_->stages) {
      store_->gather(block_at(stage + 1), label("weights", block_at(stage + 1)));
    }
    if (stage > blocks_) {
      store_->reduce(block_at(stage - 1), is_last_pass_, label("gradients", block_at(stage - 1)));
    }
    if (stage >= blocks_) store_->begin_gradients(block_at(stage));
  }
}

void FullSharding::end_pass() {
  advance_to(pass_->stages);
  if (!pass_->training) {
    // The host reads the predictions next.
    store_->group().finish();
    store_->group().drain();
  } else if (blocks_ > 0) {
    store_->hand_over();
    store_->reduce(0, is_last_pass_, label("gradients", 0));
  }
  pass_.reset();
}

// A collective cannot be cancelled, so those in flight must finish before their buffers are used
// again. The ranks also compare where they are, since otherwise their next ones would not match.
void FullSharding::abandon() {
  const int stage = pass_ ? pass_->begun : 0;
  pass_.reset();
  store_->hand_over();
  if (GradientExchange* replicas = store_->replicas()) replicas->hand_over();
  store_->forget_gathered();
  world_.wait(world_.start_comparison(concat("the restart after an exception in step ", step_ + 1,
                                             ", at stage ", stage, " of pass ", passes_)));
}

std::vector<FlatRange> FullSharding::own_ranges() const {
  return {{0, store_->shards().weights.elements()}};
}

void FullSharding::begin_step(int64_t step) {
  if (pass_ || passes_ > 0) abandon();
  step_ = step;
  passes_ = 0;
  is_last_pass_ = false;
  store_->forget_sums();
}

void FullSharding::send_ready() {
  is_last_pass_ = true;
  store_->poll();
}

void FullSharding::send_rest() {
  require(!pass_, "an exception interrupted a pass of step ", step_ + 1,
          ". Call begin_step() to retry or skip the step.");
  store_->reduce(outside_blocks, /*completes_sum=*/true, label("gradients", outside_blocks));
}

void FullSharding::update(Optimizer& optimizer) {
  store_->complete_sums(concat("step ", step_ + 1, ", the gradients of the replicas"));
  const ProfilerRange range(backend_, "update");
  GradientExchange& group = store_->group();
  group.start(GradientExchange::Pattern::allreduce, optimizer.sum_squares(),
              concat("step ", step_ + 1, ", the gradient's norm"));
  group.finish();
  optimizer.decide();
  optimizer.update_range(0, step_);
  store_->forget_gathered();

  const std::string end =
      concat("the end of step ", step_ + 1, ", after pass ", std::exchange(passes_, 0));
  group.compare_step(end);
  if (GradientExchange* replicas = store_->replicas()) replicas->compare_step(end);
}

void FullSharding::drain() {
  if (GradientExchange* replicas = store_->replicas()) replicas->drain();
  store_->group().drain();
}

}  // namespace ringtrain
