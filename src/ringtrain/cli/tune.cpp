#include <unistd.h>

#include <iostream>

#include "ringtrain/cli/cloud_flags.h"
#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/cli/trial_commands.h"
#include "ringtrain/core/quoting.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/job/launcher.h"
#include "ringtrain/tpu/tpu_training.h"
#include "ringtrain/train/setup/experiment.h"
#include "ringtrain/train/trainer.h"
#include "ringtrain/train/training_run.h"
#include "ringtrain/tune/training_study.h"
#include "ringtrain/tune/tuning.h"
#include "ringtrain/usr/settings_files.h"
#include "ringtrain/usr/usr_dir.h"

namespace ringtrain {
namespace {

class TuneCommand {
 public:
  explicit TuneCommand(const Arguments& arguments) : arguments_(arguments) {
    declare_flags();
    flags_.parse(arguments);
    if (detect_launcher().size > 1)
      refuse(
          "tune starts its own trials, so it takes no launcher. Give --worker_gpu or --nodes for "
          "their ranks.");
    if (!command_.empty() && (command_[0] != "--" || command_.size() == 1))
      refuse("'", command_[0], "' is neither a flag nor '-- COMMAND...'.");
    if (!command_.empty()) command_.erase(command_.begin());
    if (!command_.empty() && !train_arguments_.empty())
      refuse("tune has no flag ", train_arguments_[0], ". A command's own flags go after it.");
    if (!flags_.was_given("autotune_maximize")) {
      // Another program's metrics may share a name with ours and mean something else.
      const bool is_error = command_.empty() && lower_is_better(metric_of_tag(plan_.objective));
      plan_.sampler.maximize = !is_error && !lower_case(plan_.objective).ends_with("loss");
    }
    plan_.sampler.seed = seed_;
    on_slurm_ |= flags_.was_given("nodes");
  }

  int run() {
    const bool on_cloud = cloud_.is_wanted();
    if (!on_slurm_ || on_cloud)
      job_flags_.refuse_those_for_slurm("Add --slurm to run the trials as jobs.", on_cloud);
    if (on_slurm_ && requested_array(job_flags_.settings()))
      refuse("a study queues one job for each trial, so it takes no --array.");
    if (!on_cloud) pass_on_tpu_flags();
    command_.empty() ? plan_training(on_cloud) : plan_command(on_cloud);
    if (on_cloud) return send_or_print(vertex_job(), dry_run_);
    plan_.sampler.count_trials();
    plan_.folder = weakly_canonical(absolute(plan_.folder));
    if (exists(plan_.folder / "run.json"))
      refuse(plan_.folder.string(), " holds a training run. Give the study another --output_dir.");
    if (dry_run_) return print_first_trial();

    const std::optional<Study> study = on_slurm_ ? run_on_slurm() : run_locally();
    if (!study) return on_slurm_ ? exit_done : exit_stopped;
    log_.status("");
    std::cout << (json_ ? study->json() : study->summary(command_.empty())) << '\n';
    if (study->best() == nullptr)
      fail("no trial has completed. Trial 1: ", study->trials()[0].error);
    for (const Trial& trial : study->trials()) {
      if (trial.cause != Trial::Cause::storage) continue;
      fail("trial ", trial.id, " failed because of the disk, so the study is not complete. ",
           "Free some space and run the same command, which retries it.");
    }
    return exit_done;
  }

 private:
  void declare_flags() {
    Sampler& sampler = plan_.sampler;
    flags_.group("Search");
    flags_
        .add("hparams_range", range_, "Search space: a name from 'ringtrain list', or a JSON file")
        .required();
    flags_
        .add("autotune_objective", plan_.objective, "Metric to optimize, such as accuracy or loss")
        .required();
    flags_
        .add("autotune_maximize", sampler.maximize,
             "Whether a higher value of the metric is better")
        .by_default("true, except for a loss, rmse and mae");
    flags_.add("autotune_max_trials", sampler.wanted, 1, "Total number of trials");
    flags_.add("autotune_parallel_trials", plan_.parallel, {1, 100'000},
               "Number of trials to run at the same time");
    flags_.add_choice<Sampler::Kind>(
        "autotune_algorithm", sampler.kind,
        {{"tpe", Sampler::Kind::tpe},
         {"random", Sampler::Kind::random},
         {"grid", Sampler::Kind::grid}},
        "Search algorithm; tpe is the tree-structured Parzen estimator");
    flags_.add("autotune_seed", seed_, 0, "Seed for the search algorithm");
    flags_.add("autotune_early_stopping", plan_.median_rule,
               "Stop a trial that is worse than the median of the completed trials");
    add_usr_dir_flag(flags_, usr_dir_);
    flags_.group("Output");
    flags_.add("output_dir", plan_.folder, "Folder for the study and its trials").required();
    flags_.add("json", json_, "Print the result as one JSON object");
    flags_.add(
        "dry_run", dry_run_,
        "Print the first trial's command or batch script, or the Vertex AI job, and run nothing");
    flags_.group("Trials as jobs");
    flags_.add("slurm", on_slurm_, "Run each trial as a Slurm job; --nodes implies this");
    flags_.add("wait", wait_, "Wait until a study on Slurm has ended");
    flags_.add("controller_partition", controller_partition_,
               "Partition for the one-core controller jobs that submit the next trials");
    flags_.add("as_controller_job", as_controller_, "Internal: set by those controller jobs");
    flags_.pass_on_others(train_arguments_);
    flags_.take_rest(command_, "train's flags, or -- COMMAND...");
  }

  const HParamsRange& range() const {
    register_if_file(range_);
    return hparams_ranges().at(range_);
  }

  void pass_on_tpu_flags() {
    const Arguments flags = cloud_.tpu_flags();
    if (flags.empty()) return;
    if (on_slurm_) refuse_tpu_on_slurm();
    if (!command_.empty())
      refuse("with '-- COMMAND', --use_tpu only chooses a machine for --cloud_mlengine.");
    if (job_flags_.worker_gpu().value_or(0) > 0)
      refuse("a trial has a TPU or GPUs. Leave out --use_tpu or --worker_gpu.");
    train_arguments_.insert(train_arguments_.end(), flags.begin(), flags.end());
  }

  /// Refuses a machine without a TPU before any trial fails, and returns the number of devices.
  int64_t plan_for_tpu(const TrainSettings& training) {
    const ExternalDevices devices = survey_tpu(training);
    if (devices.kind == "tpu" && plan_.parallel > 1) {
      log_.info("the trials run one at a time, because only one process can use the TPU");
      plan_.parallel = 1;
    }
    return std::ssize(devices.hosts);
  }

  void plan_command(bool on_cloud) {
    load_usr_dir(usr_dir_);
    plan_.sampler.dimensions = range().dimensions;
    plan_.task = command_;
    if (on_cloud && join(command_, " ").find("{trial_") != std::string::npos) {
      refuse(
          "Vertex AI does not fill in {trial_dir} or {trial_id}. Read AIP_TENSORBOARD_LOG_DIR and "
          "CLOUD_ML_TRIAL_ID from the environment.");
    }
    const bool is_path = command_[0].find('/') != std::string::npos;
    if (!on_cloud && !on_slurm_ &&
        (is_path ? access(command_[0].c_str(), X_OK) != 0 : !find_program(command_[0]))) {
      refuse("there is no program '", command_[0], "' to run. Check its path and permissions.");
    }
  }

  void plan_training(bool on_cloud) {
    if (!usr_dir_.empty()) train_arguments_.push_back("--t2t_usr_dir=" + usr_dir_.string());
    plan_.task = train_arguments_;
    train_arguments_ = job_flags_.with_data_dir(train_arguments_);
    TrainSettings training =
        parse_train_flags(training_trial(train_arguments_, {}, plan_.folder / "trial-0"));
    load_own_definitions(training);
    if (!on_cloud) check_training(training);
    const int64_t ranks =
        training.use_tpu && !dry_run_ ? plan_for_tpu(training) : job_flags_.ranks();
    const Path data = dataset_path(training.data.data_dir, training.problem);
    // Generate the data once here, so that the trials do not each do it.
    if (!on_cloud && !dry_run_ && !exists(data))
      generate_dataset(training.problem, training.data, log_);
    Features features = stand_in_features(training);
    if (!on_cloud && exists(data)) {
      const Dataset dataset = open_dataset(training.data.data_dir, training.problem);
      features = dataset.features;
      plan_.conditions["data"] = dataset.fingerprint;
    } else {
      guess_target_kind(features, plan_.objective, training);
    }
    // Unless the global batch size is fixed, it grows with the number of ranks.
    if (const HParams hparams = resolve_hparams(training);
        Batching::from(hparams, 1).total != Batching::from(hparams, 2).total)
      plan_.conditions["ranks"] = concat(ranks);
    plan_.objective = evaluation_tag(plan_.objective, training.problem, features);
    plan_.sampler.dimensions = effective_dimensions(range(), training, features, log_);
  }

  VertexJob vertex_job() const {
    Arguments arguments = training_trial(train_arguments_, {}, plan_.folder);
    arguments.push_back("--hypertune_objective=" + plan_.objective);
    VertexJob job = command_.empty() ? cloud_.training_job(arguments)
                                     : cloud_.command_job(command_, plan_.folder);
    constexpr std::array algorithms{"", "RANDOM_SEARCH", "GRID_SEARCH"};
    const Sampler& sampler = plan_.sampler;
    job.tuning = {sampler.dimensions,
                  command_.empty() ? "hp_" : "",
                  plan_.objective,
                  sampler.maximize,
                  sampler.wanted,
                  std::min(plan_.parallel, sampler.wanted),
                  algorithms.at(static_cast<size_t>(sampler.kind)),
                  plan_.median_rule};
    return job;
  }

  Arguments local_command(const Trial& trial, const Path& folder) const {
    if (!command_.empty()) return command_trial(command_, trial, folder);
    Arguments words{this_program(), "train"};
    if (const auto gpus = job_flags_.worker_gpu()) words.push_back(concat("--worker_gpu=", *gpus));
    std::ranges::copy(training_trial(train_arguments_, trial, folder), std::back_inserter(words));
    return words;
  }

  std::string job_name() const {
    return job_flags_.job_name().empty() ? "tune-" + plan_.folder.filename().string()
                                         : job_flags_.job_name();
  }

  JobRequest slurm_job(const Trial& trial, const Path& folder) const {
    // The job is checked without the trial's values, so that a bad value fails only its own trial.
    JobRequest job = command_.empty()
                         ? job_flags_.training_job(
                               training_trial(train_arguments_, {}, plan_.folder / "trial-0"))
                         : job_flags_.command_job(command_trial(command_, trial, folder));
    if (command_.empty()) {
      std::erase(job.command, "--output_dir=" + job.output_dir.string());
      job.command = training_trial(job.command, trial, folder);
    }
    job.name = job_name();
    job.output_dir = folder;
    return job;
  }

  int print_first_trial() const {
    const Trial trial{1, plan_.sampler.suggest(1, {})};
    const Path folder = plan_.folder / "trial-1";
    std::cout << (on_slurm_ ? BatchScript(slurm_job(trial, folder)).text()
                            : shell_words(local_command(trial, folder)) + '\n');
    return exit_done;
  }

  std::optional<Study> run_locally() {
    const auto runner = make_local_runner(
        std::bind_front(&TuneCommand::local_command, this), plan_.parallel,
        std::max<int64_t>(job_flags_.worker_gpu().value_or(1), 1), command_.empty());
    return tune_locally(plan_, *runner, log_);
  }

  std::optional<Study> run_on_slurm() {
    using enum SlurmTuning::Role;
    SlurmTuning slurm{{.command = {this_program(), "tune"},
                       .without_launcher = true,
                       .name = job_name(),
                       .settings = job_flags_.settings()},
                      as_controller_ ? succeeds : (wait_ ? watches : starts)};
    if (!as_controller_) slurm.successor.command.emplace_back("--as_controller_job");
    std::ranges::copy(arguments_, std::back_inserter(slurm.successor.command));
    SiteSettings& settings = slurm.successor.settings;
    for (const char* name : {"cpus_per_task", "mem", "exclusive", "container"})
      settings.set(name, "", "the study");
    settings.set("time", "10", "the study");
    if (!controller_partition_.empty())
      settings.set("partition", controller_partition_, "the study");
    const auto runner = make_slurm_runner(std::bind_front(&TuneCommand::slurm_job, this));
    return tune_on_slurm(plan_, *runner, slurm, log_);
  }

  const Arguments& arguments_;
  Flags flags_{
      "tune",
      "Searches for the best hyperparameters. Run the same command again to resume the study.",
      "ringtrain tune --problem=image_mnist --model=mnist_cnn --data_dir=data --epochs=1 \\\n"
      "    --output_dir=study --hparams_range=mnist_cnn_range --autotune_objective=accuracy"};
  JobFlags job_flags_{flags_};
  CloudFlags cloud_{flags_, job_flags_};
  Log log_;
  StudyPlan plan_;
  std::string range_;
  int64_t seed_ = 0;
  Path usr_dir_;
  std::string controller_partition_;
  bool json_ = false;
  bool dry_run_ = false;
  bool on_slurm_ = false;
  bool wait_ = true;
  bool as_controller_ = false;
  Arguments train_arguments_;
  Arguments command_;
};

}  // namespace

int tune_command(const Arguments& arguments) { return TuneCommand(arguments).run(); }

}  // namespace ringtrain
