#include "ringtrain/cli/retired_flags.h"

#include <array>

#include "ringtrain/core/foreign_hparams.h"

namespace ringtrain {
namespace {

struct Retired {
  std::string_view names;  ///< Separated by spaces. A final * matches any ending.
  std::string_view advice;
};

constexpr std::array retired{
    Retired{"worker_replicas worker_id worker_job master sync locally_shard_to_cpu "
            "std_server_protocol optionally_use_dist_strat",
            "MPI connects the ranks, and training is always synchronous: use mpirun, srun or "
            "'ringtrain "
            "submit --nodes=N'."},
    Retired{"ps_*",
            "There are no parameter servers; --strategy=sharded (ZeRO-1) splits the optimizer "
            "state across the ranks."},
    Retired{"use_tpu tpu_num_shards",
            "Only training runs on a TPU, and its checkpoints work on any device: leave it out."},
    Retired{"use_tpu_estimator tpu_* cloud_tpu* cloud_vm_name iterations_per_loop",
            "'ringtrain train --use_tpu' runs on the TPU VM itself: leave it out."},
    Retired{"worker_gpu_memory_fraction", "GPU memory is allocated on demand: leave it out."},
    Retired{"gpu_order", "Set CUDA_VISIBLE_DEVICES."},
    Retired{"inter_op_parallelism_threads intra_op_parallelism_threads", "Set OMP_NUM_THREADS."},
    Retired{"xla_* tfdbg dbgprofile enable_graph_rewrite* log_device_placement export_saved_model* "
            "disable_grappler_optimizations use_guarantee_const_getter",
            "It applies only to TensorFlow: leave it out. Checkpoints are HDF5 files."},
    Retired{"profile", "Use --timeline=FILE."},
    Retired{"eval_throttle_seconds eval_timeout_mins",
            "Evaluations are scheduled by step count: use --local_eval_frequency."},
    Retired{"eval_use_test_set",
            "Make a data set whose dev split is the test set, and give it to 'ringtrain eval "
            "--data_dir'."},
    Retired{"eval_run_autoregressive", "Use 'ringtrain decode' and 'ringtrain bleu'."},
    Retired{"keep_checkpoint_every_n_hours",
            "Use --keep_checkpoint_max=0 with --save_checkpoints_secs."},
    Retired{"registry_help only_list", "Use 'ringtrain list'."},
    Retired{"problems", "Use --problem, with one name."},
    Retired{"autotune_*", "It needs --hparams_range."},
    Retired{"num_shards task_id* num_concurrent_processes max_cases exclude_problems",
            "A data set is one HDF5 file, written by a single process: leave it out."},
    Retired{"decode_shards decode_in_memory", "Decoding is split over ranks: use mpirun."},
    Retired{"score_file", "Make a data set of the pairs, and use 'ringtrain eval --data_dir'."},
    Retired{"bleu_variant", "BLEU is cased by default. For the uncased score, give --lowercase."},
    Retired{"source translations_dir event_dir tag_suffix report_zero",
            "Score each file with --translation and --reference."},
    Retired{"gpu_automatic_mixed_precision", "Use --precision=bf16."},
    Retired{"decode_beam_size decode_alpha decode_batch_size decode_extra_length "
            "decode_return_beams decode_max_input_size",
            "Give it in --decode_hparams, as in --decode_hparams=beam_size=4,alpha=0.6."},
    Retired{"keep_timestamp", "Use `touch -r CHECKPOINT OUTPUT` afterwards."},
    Retired{"decode_reference", "Score the output with 'ringtrain bleu --reference'."},
    Retired{"decode_hparams decode_from_file decode_to_file", "Give it to 'ringtrain decode'."},
    Retired{"env_problem_*", "There are no reinforcement-learning problems: leave it out."},
    Retired{"worker_gpu", "Start one rank per GPU with mpirun or srun, or leave it out."},
    Retired{"random_seed", "This command's result does not depend on a seed: leave it out."},
    Retired{
        "train_steps eval_steps eval_early_stopping_* keep_checkpoint_max save_checkpoints_secs "
        "warm_start_from local_eval_frequency log_step_count_steps schedule generate_data "
        "tmp_dir hparams_range cloud_mlengine",
        "It is a flag of 'ringtrain train': leave it out."},
    Retired{"min_steps wait_minutes", "The command does not wait for new files: leave it out."}};

}  // namespace

std::optional<std::string_view> advice_for_retired_flag(std::string_view name) {
  for (const auto& [names, advice] : retired) {
    if (matches_any(name, names)) return advice;
  }
  return std::nullopt;
}

}  // namespace ringtrain
