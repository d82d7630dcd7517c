#include "gpu_check/checks.h"

#include <iostream>

#include "conformance/conformance.h"
#include "gpu_check/record.h"
#include "ringtrain/backends/cuda/gpu_choice.h"
#include "ringtrain/backends/cuda/gpu_survey.h"
#include "ringtrain/backends/self_check/self_check.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/core/error.h"

namespace ringtrain::gpu_check {
namespace {

// Flushed, so that a crash shows how far the checks came.
void print(std::string_view verdict, const std::string& name, const std::string& detail) {
  std::cout << concat(verdict, std::string(8 - verdict.size(), ' '), name,
                      detail.empty() ? "" : ": ", detail, '\n')
            << std::flush;
}

/// Empty if the GPU can compute in this type.
std::string refusal_of(const Backend& gpu, DType compute) {
  try {
    gpu.check_precision(compute);
    return "";
  } catch (const InputError& refusal) {
    return refusal.what();
  }
}

}  // namespace

void Report::add(const char* status, const std::string& name, const std::string& detail) {
  print(status, name, detail);
  Record{{"record", "check"}, {"name", name}, {"status", lower_case(status)}, {"note", detail}}
      .save(json_);
}

void Report::run(const std::string& name, const std::function<std::string()>& check) {
  try {
    add("ok", name, check());
  } catch (const std::exception& error) {
    add("FAILED", name, error.what());
    failed_ = true;
  }
}

void Report::run(const std::string& name, const Backend& gpu, DType compute,
                 const std::function<std::string()>& check) {
  if (const std::string refusal = refusal_of(gpu, compute); !refusal.empty()) {
    add("skipped", name, refusal);
  } else {
    run(name, check);
  }
}

int Report::exit_code() const { return failed_ ? exit_failed : exit_done; }

std::unique_ptr<Backend> open_gpu(const Settings& settings, BackendOptions options, int rank,
                                  int ranks) {
  options.wait_timeout_seconds = settings.timeout_seconds;
  return choose_gpu(DevicePreference::cuda, rank, ranks, options).backend;
}

bool is_skipped(const std::string& name, const Backend& gpu, DType compute) {
  const std::string refusal = refusal_of(gpu, compute);
  if (!refusal.empty()) print("skipped", name, refusal);
  return !refusal.empty();
}

int show_survey() {
  const GpuSurvey survey = survey_gpus();
  for (const GpuLibrary& library : survey.libraries) {
    std::cout << library.name << ' ' << dotted(library.loaded) << " (built with "
              << dotted(library.built) << "), " << library.path << '\n';
  }
  const bool has_driver = survey.driver.state == DriverState::working;
  if (has_driver) {
    std::cout << "driver for CUDA up to " << dotted(survey.driver.newest_cuda, 2) << ", "
              << survey.driver.path << '\n';
  }
  std::string problem = survey_problem(survey);
  for (const GpuCard& card : survey.cards) {
    std::cout << card.name << ", sm_" << card.capability << ", "
              << byte_size(static_cast<double>(card.memory_bytes)) << ", " << card.uuid << '\n';
    if (problem.empty()) problem = card_problem(survey, card);
  }
  for (const std::string& warning : survey_warnings(survey)) print("warning", warning, "");
  if (problem.empty()) return exit_done;

  print("FAILED", "no GPU can be used", problem);
  const bool has_none = survey.plugin_problem.empty() && survey.cards.empty() &&
                        (has_driver || survey.driver.state == DriverState::missing);
  return has_none ? exit_no_gpu : int{exit_failed};
}

int run_self_check(const Settings& settings) {
  const auto gpu = open_gpu(settings);
  Report report(settings);
  for (const DType compute : {DType::bf16, DType::fp32}) {
    // As for transformer_base. The first one also pays for loading cuBLAS's kernels.
    const SelfCheck check{.compute = compute, .head_sizes = {64}};
    report.run(concat("self-check in ", name_of(compute)), *gpu, compute, [&] {
      const Stopwatch stopwatch;
      for (const auto& samples : {check.other_samples(gpu->info()), check.samples_of_attention()}) {
        const std::string mismatch = check.find_mismatch(*gpu, samples);
        require(mismatch.empty(), mismatch);
      }
      return concat(fixed(stopwatch.seconds(), 2), " s");
    });
  }
  return report.exit_code();
}

int check_conformance(const Settings& settings, const std::string& part) {
  std::vector<ConformanceCase> cases = conformance_cases();
  std::erase_if(cases, [&](const auto& one) { return one.name.find(part) == std::string::npos; });
  if (cases.empty()) refuse("no conformance case has '", part, "' in its name.");

  // Without the cache every tensor ends where its block does, so a sanitizer sees overruns.
  const auto gpu = open_gpu(settings, {.cache_memory = false});
  Report report(settings);
  for (const ConformanceCase& one : cases) {
    report.run(one.name, *gpu, one.compute, [&] {
      one.run(*gpu);
      return "";
    });
  }
  return report.exit_code();
}

}  // namespace ringtrain::gpu_check
