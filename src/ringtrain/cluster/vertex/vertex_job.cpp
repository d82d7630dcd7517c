#include "ringtrain/cluster/vertex/vertex_job.h"

#include "ringtrain/core/quoting.h"
#include "ringtrain/io/json.h"

namespace ringtrain {
namespace {

// Vertex AI mounts every bucket under /gcs.
std::string mounted(std::string word) {
  const size_t at = word.find("gs://");
  if (at == 0 || (at != std::string::npos && word[at - 1] == '=')) word.replace(at, 5, "/gcs/");
  return word;
}

Json job_spec(const VertexJob& job) {
  const auto& [type, accelerator, count, topology] = job.machine;
  Json machine{{"machineType", type}};
  if (count > 0) machine.update({{"acceleratorType", accelerator}, {"acceleratorCount", count}});
  if (!topology.empty()) machine["tpuTopology"] = topology;
  Arguments arguments;
  for (const std::string& word : std::span(job.command).subspan(1))
    arguments.push_back(mounted(word));
  const std::string image = job.settings.value("cloud_image");
  const Json container{{"imageUri", image.empty() ? "IMAGE" : image},
                       {"command", Arguments{job.command[0]}},
                       {"args", arguments}};
  Json spec{{"workerPoolSpecs",
             Json::array(
                 {{{"machineSpec", machine}, {"replicaCount", 1}, {"containerSpec", container}}})}};
  if (!job.output_dir.empty()) spec["baseOutputDirectory"]["outputUriPrefix"] = job.output_dir;
  if (job.timeout) spec["scheduling"]["timeout"] = fixed(*job.timeout, 0) + 's';
  for (const auto& [field, setting] :
       {std::pair{"serviceAccount", "cloud_service_account"}, {"network", "cloud_network"}}) {
    if (const std::string value = job.settings.value(setting); !value.empty()) spec[field] = value;
  }
  return spec;
}

Json parameter_spec(const Dimension& dimension, const std::string& prefix) {
  Json spec{{"parameterId", prefix + dimension.name}};
  if (dimension.kind == Dimension::Kind::real) {
    spec["doubleValueSpec"] = {{"minValue", dimension.least}, {"maxValue", dimension.most}};
  } else if (dimension.kind == Dimension::Kind::integer) {
    spec["integerValueSpec"] = {{"minValue", static_cast<int64_t>(dimension.least)},
                                {"maxValue", static_cast<int64_t>(dimension.most)}};
  }
  for (const HParams::Value& value : dimension.values) {
    if (dimension.kind == Dimension::Kind::discrete) {
      spec["discreteValueSpec"]["values"].push_back(json_of(value));
    } else {
      spec["categoricalValueSpec"]["values"].push_back(to_string(value));
    }
  }
  if (dimension.values.empty())
    spec["scaleType"] =
        dimension.scale == Dimension::Scale::log ? "UNIT_LOG_SCALE" : "UNIT_LINEAR_SCALE";
  return spec;
}

Json whole_job(const VertexJob& job) {
  Json json{{"displayName", job.name}};
  if (const std::string key = job.settings.value("cloud_kms_key"); !key.empty()) {
    if (job.machine.has_tpu()) {
      refuse(
          "Vertex AI cannot encrypt a TPU job with your own key. Clear cloud_kms_key, or use "
          "GPUs.");
    }
    json["encryptionSpec"]["kmsKeyName"] = key;
  }
  json[job.tuning ? "trialJobSpec" : "jobSpec"] = job_spec(job);
  if (!job.tuning) return json;
  const VertexJob::Tuning& tuning = *job.tuning;
  Json study{{"metrics", Json::array({{{"metricId", tuning.objective},
                                       {"goal", tuning.maximize ? "MAXIMIZE" : "MINIMIZE"}}})},
             {"measurementSelectionType", "LAST_MEASUREMENT"}};
  for (const Dimension& dimension : tuning.dimensions) {
    if (tuning.algorithm == "GRID_SEARCH" && dimension.kind == Dimension::Kind::real) {
      refuse("Vertex AI's grid search takes no real interval. List the values of ", dimension.name,
             ", or use another algorithm.");
    }
    study["parameters"].push_back(parameter_spec(dimension, tuning.flag_prefix));
  }
  if (!tuning.algorithm.empty()) study["algorithm"] = tuning.algorithm;
  if (tuning.median_rule) study["medianAutomatedStoppingSpec"] = Json::object();
  json.update({{"studySpec", study},
               {"maxTrialCount", tuning.trials},
               {"parallelTrialCount", tuning.parallel}});
  return json;
}

std::string gcloud(const VertexJob& job, Arguments words) {
  words.insert(words.begin(), "gcloud");
  if (const std::string project = job.settings.value("cloud_project"); !project.empty())
    words.push_back("--project=" + project);
  const ProcessResult result = run_process(words);
  if (result.status != 0) fail(shell_words(words), " failed:\n", trim(result.errors));
  return result.errors + result.output;
}

}  // namespace

std::string VertexJob::json() const { return to_text(whole_job(*this), 2); }

std::string VertexJob::send() const {
  const Json whole = whole_job(*this);
  for (const char* needed : {"cloud_image", "cloud_region"}) {
    if (settings.value(needed).empty())
      refuse("a job for Vertex AI needs the setting ", needed,
             ". Give it as a flag, or in a settings file.");
  }
  if (!find_program("gcloud"))
    refuse(
        "there is no gcloud here. Install Google's command-line tools; --dry_run prints the job "
        "anywhere.");
  for (const auto& [from, to] : uploads) {
    gcloud(*this, is_directory(from)
                      ? Arguments{"storage", "rsync", "--recursive", "--exclude=^\\.", from, to}
                      : Arguments{"storage", "cp", from, to});
  }
  // gcloud reads a custom job's specification alone, and takes the rest as flags. JSON is YAML.
  const AtomicFile config(std::filesystem::temp_directory_path() / "ringtrain-job");
  write_file(config.temporary(), to_text(tuning ? whole : whole["jobSpec"]));
  Arguments words{"ai",
                  tuning ? "hp-tuning-jobs" : "custom-jobs",
                  "create",
                  "--display-name=" + name,
                  "--region=" + settings.value("cloud_region"),
                  "--config=" + config.temporary().string()};
  if (tuning)
    words.insert(words.end(), {concat("--max-trial-count=", tuning->trials),
                               concat("--parallel-trial-count=", tuning->parallel)});
  if (const std::string key = settings.value("cloud_kms_key"); !key.empty())
    words.push_back("--kms-key=" + key);
  return gcloud(*this, words);
}

}  // namespace ringtrain
