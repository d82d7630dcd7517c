#include "ringtrain/train/output/hypertune.h"

#include <chrono>

#include "ringtrain/core/environment.h"
#include "ringtrain/io/json.h"
#include "ringtrain/train/early_stopping.h"

namespace ringtrain {

void report_to_hypertune(const std::string& tag, const Measurement& evaluation) {
  constexpr size_t max_entries = 100;
  const Path path =
      environment("CLOUD_ML_HP_METRIC_FILE").value_or("/tmp/hypertune/output.metrics");
  make_folder(absolute(path).parent_path());
  const std::string earlier = last_lines(path, max_entries - 1);
  for (const auto& [name, value] : evaluation.scalars()) {
    if (name != metric_of_tag(tag)) continue;
    const Json entry{{"checkpoint_path", ""},
                     {"global_step", concat(evaluation.step)},
                     {tag, shortest(value)},
                     {"timestamp", std::chrono::duration<double>(
                                       std::chrono::system_clock::now().time_since_epoch())
                                       .count()},
                     {"trial", environment("CLOUD_ML_TRIAL_ID").value_or("0")}};
    write_file(path, concat(earlier, earlier.empty() ? "" : "\n", to_text(entry), '\n'));
  }
}

}  // namespace ringtrain
