#include "ringtrain/parallel/gpu_self_check.h"

#include "ringtrain/comm/texts.h"
#include "ringtrain/core/environment.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain {
namespace {

constexpr const char* label = "the GPU's self-check";

bool is_wanted() {
  constexpr const char* variable = "RINGTRAIN_CUDA_SELF_CHECK";
  const std::string text = environment(variable).value_or("1");
  const auto wanted = parse_boolean(text);
  if (!wanted) refuse(variable, " must be 0 or 1, not '", text, "'.");
  return *wanted;
}

// A launcher may pass a variable to some hosts only.
void disable_alike(Backend& gpu, Communicator& communicator, Log& log) {
  std::array<int32_t, fast_path_names.size()> disabled{};
  for (const FastPath path : gpu.info().disabled) disabled.at(static_cast<size_t>(path)) = 1;
  communicator.allreduce(disabled, Reduction::max, "comparing the fast paths");
  for (size_t path = 0; path < disabled.size(); ++path) {
    if (disabled[path] == 0) continue;
    gpu.disable(static_cast<FastPath>(path));
    log.info("RINGTRAIN_CUDA_DISABLE turns ", fast_path_names[path], " off");
  }
}

void require_match(const SelfCheck& check, Backend& gpu, std::span<const OpSample> samples) {
  const std::string mismatch = check.find_mismatch(gpu, samples);
  if (mismatch.empty()) return;
  fail(label, " failed: ", mismatch, ". Training here would go wrong. Try another node, or ",
       "RINGTRAIN_CUDA_DISABLE=wide_access,fused_bias; 'ringtrain doctor' checks the libraries.");
}

bool still_works(Backend& gpu) {
  try {
    synchronize(gpu);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// A launch that the GPU refuses is as good a reason to fall back as a wrong result.
std::string fused_attention_problem(const SelfCheck& check, Backend& gpu) {
  try {
    return check.find_mismatch(gpu, check.samples_of_attention());
  } catch (const Error& error) {
    if (still_works(gpu)) return error.what();
    fail(label, " failed: fused ", error.what(), " The GPU takes no more work after such a fault. ",
         "Start the job again with RINGTRAIN_CUDA_DISABLE=fused_attention.");
  }
}

std::string first_problem(const std::string& own, Communicator& communicator) {
  const auto first =
      first_text(communicator, own.empty() ? std::nullopt : std::optional(own), label);
  if (!first) return "";
  return concat("on rank ", first->rank, " (", communicator.hosts()[first->rank], "), fused ",
                first->text);
}

}  // namespace

SelfCheck self_check_for(const DeviceSettings& settings, Model* model) {
  SelfCheck check{.compute = settings.compute_type(), .allow_tf32 = settings.allow_tf32};
  if (model == nullptr) return check;
  check.head_sizes = model->head_sizes();
  check.norm_widths.clear();
  for (const Parameter* parameter : model->parameters().trained_and_frozen()) {
    if (parameter->name.ends_with("/gain")) check.norm_widths.insert(parameter->shape.elements());
    check.convolution |= parameter->shape.sizes().size() == 4;
  }
  return check;
}

std::string run_self_check(const SelfCheck& check, Backend& gpu, Communicator& communicator,
                           Log& log) {
  disable_alike(gpu, communicator, log);
  bool wanted = true;
  std::string problem;
  communicator.together(label, [&] {
    wanted = is_wanted();
    if (!wanted) return;
    require_match(check, gpu, check.other_samples(gpu.info()));
    if (gpu.info().uses(FastPath::fused_attention)) problem = fused_attention_problem(check, gpu);
  });
  problem = first_problem(problem, communicator);
  if (!problem.empty()) {
    gpu.disable(FastPath::fused_attention);
    log.warn(label, " found that ", problem, ". All ranks use unfused attention, which is slower. ",
             "RINGTRAIN_CUDA_DISABLE=fused_attention chooses it from the start.");
  }
  if (!gpu.info().uses(FastPath::fused_attention)) {
    communicator.together(label, [&] {
      if (wanted) require_match(check, gpu, check.samples_of_attention());
    });
  }
  if (!problem.empty()) return problem;
  return wanted ? "passed" : "off";
}

}  // namespace ringtrain
