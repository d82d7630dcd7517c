#include "ringtrain/train/input_pipeline.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ringtrain {
namespace {

constexpr int micro_batches_ahead = 4;

}  // namespace

InputPipeline::InputPipeline(Split& split, const Settings& settings, Communicator& communicator)
    : split_(split),
      communicator_(communicator),
      micro_batches_(settings.micro_batches),
      streams_(std::ssize(settings.stream_offsets)),
      epochs_(settings.epochs.value_or(INT64_MAX)),
      plan_(make_share_plan(split, settings.plan,
                            {communicator.rank(), communicator.size(), settings.micro_batches},
                            settings.position, settings.stream_offsets)),
      no_examples_(split.read({})),
      position_(settings.position) {
  if (communicator.rank() == 0) share_.stream_offsets = settings.stream_offsets;
}

auto InputPipeline::begin_step() -> Counts {
  if (reads_.empty()) start_prefetching();
  for (;;) {
    take_share();
    if (streams_ == 0) {
      position_ = share_.next;
      return {share_.items, share_.count};
    }
    const Sums sums = next_sums_;
    position_ = sums.unfinished_ranks > 0 ? PlanPosition{position_.epoch, sums.offset}
                                          : PlanPosition{position_.epoch + 1, 0};
    start_sum();
    if (sums.items > 0) return {sums.items, sums.count};
    // A run has resumed with a max_length that leaves out the rest of its epoch.
    for (int64_t index = 0; index < micro_batches_; ++index) next_micro_batch();
    end_step();
  }
}

// The wait does not keep the job alive, so that the watchdog names a rank whose file system hangs.
Examples InputPipeline::next_micro_batch() {
  if (is_idle_) return no_examples_;
  const std::vector<int64_t>& ids = share_.micro_batches.at(micro_batches_taken_++);
  auto read = std::move(reads_.front());
  reads_.pop_front();
  submit_read();
  if (std::optional<Examples> examples = read.get()) return std::move(*examples);
  return thread_.submit([&] { return split_.read(ids); }).get();
}

void InputPipeline::end_step() {
  if (sum_ticket_) communicator_.wait(*sum_ticket_);
  sum_ticket_.reset();
}

std::vector<int64_t> InputPipeline::gather_stream_offsets() {
  std::vector<int64_t> offsets(streams_);
  if (streams_ == 0 || position_.offset == 0) return offsets;
  std::ranges::copy(share_.stream_offsets, offsets.begin() + share_.first_stream);
  communicator_.allreduce(offsets, "the position in the data");
  return offsets;
}

void InputPipeline::start_prefetching() {
  submit_plan();
  for (int index = 0; index < micro_batches_ahead; ++index) submit_read();
  if (streams_ == 0) return;
  start_sum();
  end_step();
}

void InputPipeline::submit_plan() {
  shares_.push_back(thread_.submit([this] { return plan_->next(); }).share());
}

void InputPipeline::submit_read() {
  const int64_t index = reads_submitted_++ % micro_batches_;
  if (index == 0) {
    share_to_read_ = shares_.back();
    submit_plan();  // A step needs the next one's counts before it needs its own examples.
  }
  reads_.push_back(
      thread_.submit([this, index, share = share_to_read_]() -> std::optional<Examples> {
        if (share.get().epoch >= epochs_) return std::nullopt;
        return split_.read(share.get().micro_batches[index]);
      }));
}

void InputPipeline::take_share() {
  is_idle_ = has_run_out();
  if (is_idle_) return;
  share_ = shares_.front().get();
  shares_.pop_front();
  micro_batches_taken_ = 0;
}

auto InputPipeline::own_next_sums() const -> Sums {
  const auto offset_of = [](const Share& share) {
    return std::reduce(share.stream_offsets.begin(), share.stream_offsets.end());
  };
  if (has_run_out()) return {.offset = offset_of(share_)};
  try {
    const Share& share = shares_.front().get();
    return {share.items, share.count, offset_of(share), share.next.epoch == share.epoch ? 1 : 0};
  } catch (const std::exception&) {
    return {};  // The step that needs this share throws the error, if the run gets that far.
  }
}

void InputPipeline::start_sum() {
  next_sums_ = own_next_sums();
  sum_ticket_ = communicator_.start_allreduce(
      Tensor::borrow(&next_sums_, DType::int64, {sizeof(Sums) / sizeof(int64_t)}),
      AllreduceAlgorithm::automatic, "the size of the next batch");
}

}  // namespace ringtrain
