#include "ringtrain/data/share_plan.h"

#include "ringtrain/data/stream_plan.h"

namespace ringtrain {
namespace {

class DealtPlan final : public SharePlan {
 public:
  DealtPlan(Split& split, const PlanSettings& settings, const Consumer& consumer,
            PlanPosition start)
      : batches_(split, settings, start), consumer_(consumer) {}

  Share next() override {
    Share share{.epoch = batches_.position().epoch};
    const GlobalBatch batch = batches_.next();
    const auto [rank, ranks, micro_batches] = consumer_;
    for (int64_t index = 0; index < micro_batches; ++index) {
      share.micro_batches.push_back(batch.share(index * ranks + rank, micro_batches * ranks));
    }
    share.items = batch.items();
    share.count = batch.count();
    share.next = batches_.position();
    return share;
  }

 private:
  BatchPlan batches_;
  Consumer consumer_;
};

}  // namespace

std::unique_ptr<SharePlan> make_share_plan(Split& split, const PlanSettings& settings,
                                           const Consumer& consumer, PlanPosition start,
                                           const std::vector<int64_t>& stream_offsets) {
  if (stream_offsets.empty()) return std::make_unique<DealtPlan>(split, settings, consumer, start);
  return make_stream_plan(split, settings, consumer, start, stream_offsets);
}

}  // namespace ringtrain
