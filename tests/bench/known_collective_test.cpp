#include "ringtrain/bench/known_collective.h"

#include "comm/checked_sums.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

using enum CollectiveKind;

TEST(KnownCollective, ACollectiveThatDoesNothingIsWrongInEveryValueThatWasDue) {
  for (const auto& [kind, due] : {std::pair{allreduce, 300},
                                  {reducescatter, 100},
                                  {allgather, 200},
                                  {broadcast, 300},
                                  {alltoall, 300},
                                  {sendrecv, 300}}) {
    std::vector<float> values(300);
    std::vector<float> results(300);
    const CollectiveOperands operands{tensor_of(values),
                                      tensor_of(is_in_place(kind) ? values : results)};
    const KnownCollective known(kind, DType::fp32, {1, 3}, 0, 0);
    known.fill(operands);
    EXPECT_EQ(known.count_wrong(operands), due) << name_of(kind);
  }
}

TEST(KnownCollective, AMessageFromTheWrongRankIsWrong) {
  std::vector<float> values(300);
  std::vector<float> results(300);
  KnownCollective(sendrecv, DType::fp32, {0, 3}, 0, 0)
      .fill({tensor_of(values), tensor_of(results)});
  const auto wrong_on = [&](int rank) {
    return KnownCollective(sendrecv, DType::fp32, {rank, 3}, 0, 0)
        .count_wrong({{}, tensor_of(values)});
  };
  EXPECT_EQ(wrong_on(1), 0);
  EXPECT_EQ(wrong_on(2), 300);
}

}  // namespace
}  // namespace ringtrain
