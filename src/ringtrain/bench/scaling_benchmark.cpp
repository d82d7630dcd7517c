#include "ringtrain/bench/scaling_benchmark.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ringtrain/bench/scaling_baseline.h"
#include "ringtrain/bench/step_timing.h"
#include "ringtrain/comm/transport/thread_transport.h"
#include "ringtrain/core/integers.h"
#include "ringtrain/core/statistics.h"
#include "ringtrain/core/version.h"
#include "ringtrain/health/device_probes.h"
#include "ringtrain/io/output_file.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/parallel/open_device.h"
#include "ringtrain/parallel/timings.h"

namespace ringtrain {
namespace {

constexpr const char* json_name = "scaling.json";
constexpr const char* page_name = "scaling.html";

class ScalingRun {
 public:
  ScalingRun(const ScalingSettings& settings, Communicator& job)
      : settings_(settings), job_(job), log_(job.rank() == 0) {
    job.together("finding the workload", [&] { workloads().at(settings.workload); });
    device_ = open_device(settings.device, job, log_);
    job.together("planning the benchmark", [&] {
      workload_ = workloads().at(settings.workload).on(device_.backend->info());
      result_.points = plan_scaling(settings.request, workload_, job.hosts());
    });
    describe_run();
    on_first_rank(job, "checking the files", [&] { check_files(); });
  }

  ScalingResult run() {
    for (ScalingPoint point : std::exchange(result_.points, {})) {
      on_ranks_of(point, [&](Communicator& part) { measure(point, part); });
      result_.points.push_back(point);
      // After each point, so that a job which runs out of time leaves what it has measured.
      on_first_rank(job_, "writing the results", [&] {
        log_.info(point.describe(), ": ", grouped(std::llround(point.items_per_second())), ' ',
                  result_.unit, "/s");
        if (settings_.output_dir.empty()) return;
        write_file(settings_.output_dir / json_name, result_.json() + '\n');
        write_file(settings_.output_dir / page_name, result_.html());
      });
    }
    if (!settings_.output_dir.empty()) {
      log_.info("wrote ", (settings_.output_dir / page_name).string(), " and ", json_name);
    }
    return result_;
  }

 private:
  void describe_run() {
    const DeviceInfo& info = device_.backend->info();
    for (const auto& [flag, value] : facts_of(settings_.device)) {
      result_.settings[flag.substr(flag.find_first_not_of('-'))] = value;
    }
    result_.settings["workload"] = settings_.workload;
    result_.settings["device"] = info.kind;
    refuse_disagreement(job_, result_.settings);
    if (info.host_memory) result_.settings["threads"] = concat(device_.threads);
    result_.device = info.name;
    result_.unit = workload_.unit();
    result_.version = version();
    result_.date = date_and_time();
  }

  void check_files() {
    if (!settings_.baseline.empty()) {
      read_baseline(settings_.baseline, result_);
      result_.tolerance = settings_.tolerance;
    }
    if (settings_.output_dir.empty()) return;
    std::error_code missing;
    if (equivalent(settings_.baseline, settings_.output_dir / json_name, missing)) {
      refuse("the results would replace their own baseline. Give another --output_dir.");
    }
    for (const char* name : {json_name, page_name}) prepare_to_write(settings_.output_dir / name);
  }

  void on_ranks_of(const ScalingPoint& point, const std::function<void(Communicator&)>& work) {
    if (point.ranks == job_.size()) return work(job_);
    const bool member = std::ranges::count(point.by_rank, job_.rank(), &RankTime::rank) > 0;
    if (const std::unique_ptr<Communicator> part = job_.split(member ? 0 : -1)) {
      try {
        work(*part);
      } catch (const std::exception& error) {
        // Unwinding would free the sub-communicator, which is a collective call.
        part->abort(concat(describe_this_process(), ": ", error.what()), exit_code_of(error));
      }
    } else {
      job_.set_stall_timeout(0);  // The active ranks detect each other's stalls.
    }
    job_.barrier(point.describe());
    job_.set_stall_timeout(settings_.device.stall_timeout);
  }

  void measure(ScalingPoint& point, Communicator& part) {
    // The two modes usually begin at the same point.
    if (const ScalingPoint* last = result_.points.empty() ? nullptr : &result_.points.back();
        last != nullptr && last->ranks == point.ranks &&
        last->global_batch_size == point.global_batch_size) {
      ScalingPoint same = *last;
      same.mode = point.mode;
      same.baseline = point.baseline;
      point = same;
      return;
    }
    time_together(point, part);
    point.by_rank[0].compute_seconds = point.step_seconds;
    if (part.size() > 1) time_alone(point, part);
    point.gemm_flops_per_second =
        PeakGemm(device_, settings_.device.compute_type(), part).measure_on_all_ranks(part);
  }

  /// A part of the job may be too small for a whole group of shards.
  DeviceSettings device_settings_for(const Communicator& part) const {
    DeviceSettings device = settings_.device;
    if (auto& group = device.shard_group_size) group = std::gcd(*group, part.size());
    return device;
  }

  void time_together(ScalingPoint& point, Communicator& part) {
    RandomTraining training(workload_, point.global_batch_size, *device_.backend, part,
                            device_settings_for(part));
    training.time_steps(settings_.warmup);
    point.steps = settings_.steps ? *settings_.steps : steps_to_fill_the_time(training, part);
    const std::vector<double> seconds = largest(training.time_steps(point.steps), part);
    point.step_seconds = median(seconds);
    point.fastest_step_seconds = std::ranges::min(seconds);
    point.batch_fill = training.items_per_step() / static_cast<double>(point.global_batch_size);
    point.flops_per_step = training.flops_per_rank();
    result_.parameters = training.parameters();
  }

  static int64_t steps_to_fill_the_time(RandomTraining& training, Communicator& part) {
    constexpr double seconds_wanted = 2;
    const double step = std::ranges::min(largest(training.time_steps(2), part));
    return std::llround(std::clamp(seconds_wanted / step, 5.0, 1000.0));
  }

  // Times each rank's step without communication. All ranks run at once, so that they compete for
  // memory and power as they do in training. Each takes the largest share of the batch, so that
  // their times can be compared.
  void time_alone(ScalingPoint& point, Communicator& part) const {
    const int64_t each = workload_.item_multiple();
    const int64_t share = each * divide_up(point.global_batch_size / each, point.ranks);
    run_on_threads(1, [&](Communicator& alone) {
      RandomTraining training(workload_, share, *device_.backend, alone,
                              device_settings_for(alone));
      training.time_steps(settings_.warmup);
      part.barrier("timing each rank alone");
      const auto all = of_every_rank({median(training.time_steps(point.steps))}, part);
      for (size_t rank = 0; rank < all.size(); ++rank)
        point.by_rank[rank].compute_seconds = all[rank];
      find_lagging_rank(point, training, part);
    });
  }

  // Some rank is always the slowest. It is named only if it stays slow when it is timed again.
  void find_lagging_rank(ScalingPoint& point, RandomTraining& training, Communicator& part) const {
    constexpr double limit = 0.85;
    std::vector<double> rates;
    rates.reserve(point.by_rank.size());
    for (const RankTime& time : point.by_rank) rates.push_back(1 / time.compute_seconds);
    const RateProbe probe =
        rate_probe([&] { return static_cast<double>(training.time_steps(1).size()); }, part);
    // No device is named, because a slower model holds up training as much as a sick one.
    const auto layout = ClusterLayout::of(part, "", device_.backend->info().bus_id);
    for (const auto& [ranks, shortfall] : find_slow_ranks(layout, rates, probe, limit)) {
      const double lag = 1 / shortfall.ratio() - 1;
      if (point.lagging && point.lagging->lag >= lag) continue;
      const RankTime& time =
          point.by_rank[std::ranges::min(ranks, {}, [&](int rank) { return rates[rank]; })];
      point.lagging = {time.rank, time.host, lag};
    }
  }

  const ScalingSettings& settings_;
  Communicator& job_;
  Log log_;
  Workload workload_;
  OpenDevice device_;
  ScalingResult result_;
};

}  // namespace

std::optional<ScalingResult> benchmark_scaling(const ScalingSettings& settings,
                                               Communicator& communicator) {
  ScalingResult result = ScalingRun(settings, communicator).run();
  if (communicator.rank() != 0) return std::nullopt;
  return result;
}

}  // namespace ringtrain
