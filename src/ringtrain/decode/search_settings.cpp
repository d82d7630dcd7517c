#include "ringtrain/decode/search_settings.h"

#include <array>

#include "ringtrain/core/error.h"
#include "ringtrain/core/foreign_hparams.h"

namespace ringtrain {
namespace {

constexpr int64_t default_batch_size = 32;
constexpr std::string_view not_searched =
    "Use alpha and extra_length to change the output's length.";
constexpr auto tensor2tensor_table = std::to_array<ForeignHParams>({
    {"save_images display_decoded_images frames_per_second border_percent max_display_* "
     "vgg_ckpt_path mlperf_* summaries_log_dir export_extra_infer_outputs decode_timeout_mins "
     "multiproblem_task_id guess_and_check_* shard_google_format",
     "*", "It belongs to a feature that ringtrain does not have."},
    {"log_results decode_in_memory", "*",
     "Without --decode_to_file, results go to standard output."},
    {"min_length_ratio eos_penalty", "0", not_searched},
    {"force_decode_length skip_eos_postprocess", "false", not_searched},
    {"block_size", "0", "Tokens are always decoded one at a time. Leave it out."},
    {"insertion_parallel", "false", "Tokens are always decoded one at a time. Leave it out."},
    {"identity_output", "false",
     "The output is text. Encode it with the checkpoint's /vocabulary."},
    {"num_samples", "-1", "Give fewer lines, as in `head -n 100 FILE | ringtrain decode ...`."},
    {"num_decodes", "1", "Run decode again with another --random_seed."},
    {"delimiter", "\n|\\n", "Each input is one line. Convert the file with tr."},
    {"shards", "1", "Decoding is split over ranks: use mpirun."},
    {"shard_id shards_start_offset", "0", "Decoding is split over ranks: use mpirun."},
    {"decode_to_file", "", "Use --decode_to_file."},
    {"decode_reference", "", "Score the output with 'ringtrain bleu --reference'."},
});

void refuse_names_of_transformers(std::string_view overrides) {
  for (const auto& [name, value] : split_assignments(overrides)) {
    if (name == "max_new_tokens") refuse("max_new_tokens is called extra_length here.");
    if (!matches_any(name, "temperature top_p top_k do_sample")) continue;
    refuse(name, " has another name here. Use sampling_method=random with sampling_temp, ",
           "sampling_top_p or sampling_keep_top_k.");
  }
}

}  // namespace

HParams SearchSettings::defaults(bool has_inputs) {
  return HParams({{"beam_size", has_inputs ? 4 : 1},
                  {"alpha", 0.6},
                  {"extra_length", 100},
                  {"batch_size", default_batch_size},
                  {"max_input_size", -1},
                  {"return_beams", false},
                  {"write_beam_scores", false},
                  {"sampling_method", "argmax"},
                  {"sampling_temp", 1.0},
                  {"sampling_keep_top_k", -1},
                  {"sampling_top_p", 1.0}});
}

SearchSettings SearchSettings::from(std::string_view overrides, bool has_inputs, Log& log) {
  refuse_names_of_transformers(overrides);
  HParams hparams = defaults(has_inputs);
  hparams.apply_overrides(without_foreign_hparams(overrides, hparams, tensor2tensor_table, log));
  if (hparams.was_overridden("sampling_top_p") && !hparams.was_overridden("sampling_method")) {
    hparams.define({{"sampling_method", "random"}});
  }
  SearchSettings settings{
      .beam_size = hparams.integer("beam_size", 1, 1024),
      .alpha = hparams.real("alpha", 0, 10),
      .extra_length = hparams.integer("extra_length", 1, 1 << 16),
      .batch_size = hparams.integer("batch_size", 0, 1 << 16),
      .samples =
          hparams.choice("sampling_method", std::vector<std::string>{"argmax", "random"}) == 1,
      .max_input_size = std::max<int64_t>(hparams.integer("max_input_size", -1), 0),
      .return_beams = hparams.boolean("return_beams"),
      .write_beam_scores = hparams.boolean("write_beam_scores")};
  if (settings.write_beam_scores && !settings.return_beams)
    refuse("write_beam_scores has no effect without return_beams=True. Add that, or leave it out.");
  if (settings.batch_size == 0) settings.batch_size = default_batch_size;  // As in tensor2tensor
  // Memory grows with the number of hypotheses, and the output does not depend on the batch.
  constexpr int64_t max_hypotheses = 1 << 16;
  settings.batch_size = std::min(settings.batch_size, max_hypotheses / settings.beam_size);
  if (settings.samples) {
    if (hparams.was_overridden("beam_size") && settings.beam_size > 1) {
      refuse("sampling_method=random draws one output, so it takes no beam_size above 1.");
    }
    settings.beam_size = 1;
    settings.temperature = hparams.real("sampling_temp", 1e-6);
    settings.top_p = hparams.real("sampling_top_p", 1e-9, 1);
    settings.keep_top_k = std::max<int64_t>(hparams.integer("sampling_keep_top_k", -1), 0);
  }
  for (const std::string& name : hparams.unread_overrides()) {
    refuse(name, " has no effect without sampling_method=random. Add that, or leave it out.");
  }
  return settings;
}

}  // namespace ringtrain
