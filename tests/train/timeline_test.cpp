#include "ringtrain/comm/timeline/clock_offset.h"
#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/trace/recorder.h"
#include "support/expect.h"

namespace ringtrain {
namespace {

std::vector<std::string> names_in(const SpanRecorder& recorder) {
  std::vector<std::string> names;
  for (const Span& span : recorder.spans()) names.push_back(span.name);
  return names;
}

TEST(SpanRecorder, KeepsTheFirstAndTheLatestOfTooManySpans) {
  SpanRecorder recorder(4);
  for (int number = 1; number <= 100; ++number) {
    recorder.started(std::to_string(number), 0);
    recorder.finished();
  }
  EXPECT_THAT(names_in(recorder), testing::ElementsAre("1", "2", "99", "100"));
  EXPECT_EQ(recorder.left_out(), 96);
}

TEST(Clocks, ThatAreHoursApartAreComparedWithinTheStatedUncertainty) {
  run_on_threads(3, [](Communicator& communicator) {
    const double ahead = std::array{0.0, 7200.0, -3600.0}[communicator.rank()];
    const ClockOffset found =
        compare_clocks(communicator, [&] { return steady_seconds() + ahead; });
    EXPECT_NEAR(found.ahead, ahead, found.uncertainty + 1e-9);
    EXPECT_LT(found.uncertainty, 60);
  });
}

TEST(Clocks, OfOneHostAreLeftAsTheyAre) {
  run_on_threads(3, [](Communicator& communicator) {
    EXPECT_EQ(compare_clocks(communicator, steady_seconds).ahead, 0);
  });
}

TEST(Clocks, DriftIsSpreadOverTheRun) {
  EXPECT_EQ(
      on_first_clock(150, {.ahead = 10, .measured_at = 100}, {.ahead = 14, .measured_at = 300}),
      139);
}

}  // namespace
}  // namespace ringtrain
