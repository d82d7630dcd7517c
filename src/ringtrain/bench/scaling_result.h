#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ringtrain {

enum class Scaling : uint8_t {
  weak,    ///< The batch per rank is fixed
  strong,  ///< The global batch is fixed
};

std::string name_of(Scaling mode);

/// One rank's median step time without communication, while the other ranks compute too.
struct RankTime {
  int rank = 0;
  std::string host;
  double compute_seconds = 0;
};

/// A rank whose lag behind its peers is beyond the noise.
struct LaggingRank {
  int rank = 0;
  std::string host;
  double lag = 0;  ///< How much longer it computes, as a fraction
};

/// A point of an earlier run.
struct BaselinePoint {
  double items_per_second = 0;
  double compute_seconds = 0;
  double exposed_seconds = 0;
};

enum class LossCause : uint8_t { compute, communication };

/// One measurement. A step's time is that of its slowest rank.
struct ScalingPoint {
  Scaling mode = Scaling::weak;
  int ranks = 1;
  int nodes = 1;
  int64_t global_batch_size = 0;
  int64_t steps = 0;
  double step_seconds = 0;  ///< The median
  double fastest_step_seconds = 0;
  double flops_per_step = 0;  ///< Of one rank
  double gemm_flops_per_second = 0;
  std::vector<RankTime> by_rank;
  std::optional<LaggingRank> lagging;
  std::optional<BaselinePoint> baseline;
  /// The fraction of the batch size that the steps filled. Sentences of varying length do not fill
  /// it exactly.
  double batch_fill = 1;

  /// "weak scaling on 8 ranks (2 nodes)"
  std::string describe() const;
  double items_per_second() const {
    return batch_fill * static_cast<double>(global_batch_size) / step_seconds;
  }
  double share_of_peak_gemm_rate() const {
    return flops_per_step / step_seconds / gemm_flops_per_second;
  }
  const RankTime& slowest() const;
  /// These two add up to the step.
  double compute_seconds() const;
  double exposed_seconds() const { return step_seconds - compute_seconds(); }
  /// The relative change in throughput: -0.1 means 10% less than the baseline.
  double change() const { return items_per_second() / baseline.value().items_per_second - 1; }
};

struct ScalingResult {
  /// The settings that affect the speed. A baseline must have the same ones.
  std::map<std::string, std::string> settings;
  std::string device;  ///< Rank 0's processor or card
  std::string unit;    ///< "images" or "tokens"
  std::string version;
  std::string date;
  int64_t parameters = 0;
  std::vector<ScalingPoint> points;  ///< By ascending rank count
  std::optional<double> tolerance;   ///< If there is a baseline

  std::vector<ScalingPoint> points_of(Scaling mode) const;
  /// The throughput per rank, relative to that at the smallest rank count.
  double efficiency(const ScalingPoint& point) const;
  /// The part of a step that has grown more: since the baseline if the point has fallen below that,
  /// and otherwise since the smallest rank count. A point that has lost little has no cause.
  std::optional<LossCause> loss_cause(const ScalingPoint& point) const;
  /// Full sentences on the cause of a point's loss, and on what to do next.
  std::string explain_loss(const ScalingPoint& point) const;
  /// The same for a mode's last point, with its efficiency. It is empty if little was lost.
  std::string explain_efficiency(Scaling mode) const;
  /// Whether no point's throughput is further below the baseline's than the tolerance.
  bool passed() const;
  std::string verdict() const;

  /// "Weak scaling: 64 images per rank"
  std::string heading(Scaling mode) const;
  /// With a row of headings.
  std::vector<std::vector<std::string>> table(Scaling mode) const;

  std::string text() const;
  std::string json() const;
  std::string html() const;

 private:
  bool has_slowed(const ScalingPoint& point) const;
};

}  // namespace ringtrain
