#include <unistd.h>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/io/encoding.h"
#include "ringtrain/models/tensor2tensor_hparams.h"
#include "ringtrain/predict/decoding.h"
#include "ringtrain/usr/usr_dir.h"

namespace ringtrain {
namespace {

/// t2t-decoder requires these flags. Our checkpoints record them, so they are only checked.
class RunFlags {
 public:
  explicit RunFlags(Flags& flags) {
    flags.group("Accepted for t2t-decoder scripts");
    const char* help = "Not needed; if given, it must match the checkpoint";
    flags.add("problem", problem_, help);
    flags.add("model", model_, help);
    flags.add("hparams_set", hparams_set_, help);
    flags.add("hparams", hparams_, help);
    flags.add("data_dir", data_dir_, "Not needed, because the checkpoint contains the vocabulary");
  }

  void compare_with(const RunState& state, Log& log) const {
    const auto compare = [](const std::string& name, const std::string& given,
                            const std::string& known) {
      if (given.empty() || given == known) return;
      refuse(name, " is ", given, ", but the run was trained with ", known, ". Leave it out.");
    };
    compare("--problem", problem_, state.problem);
    compare("--model", model_, state.model);
    compare("--hparams_set", hparams_set_, state.hparams_set);
    HParams given = state.hparams;
    apply_user_hparams(given, hparams_, state.model, log);
    for (const auto& [name, value] : state.hparams.values())
      compare(name, to_string(given.values().at(name)), to_string(value));
  }

 private:
  std::string problem_, model_, hparams_set_;
  std::vector<std::string> hparams_;
  Path data_dir_;
};

void add_prompt_flags(Flags& flags, DecodeSettings& settings) {
  flags.group("Prompts, for language models");
  // These keep their text exactly, even if it is empty or only white space.
  const auto add_text = [&](const char* name, const char* help,
                            std::function<void(const std::string&)> assign) {
    flags.add({.name = name, .value_name = "TEXT", .help = help, .assign = std::move(assign)});
  };
  add_text("prompt", "Text to continue, instead of a file; it may have several lines",
           [&](const std::string& text) { settings.prompt = text; });
  flags.add("chat", settings.chat, "Treat each prompt as a user's message, and print the answer");
  add_text("system_prompt", "System message of each chat; it implies --chat",
           [&](const std::string& text) {
             settings.system_prompt = text;
             settings.chat = true;
           });
  add_text("stop", "End a completion before this text; may be given several times",
           [&](const std::string& text) {
             if (text.empty()) refuse("--stop needs some text.");
             if (text == "\\n" || text == "\\n\\n") {
               refuse("--stop has a backslash and an n. For a line end, write --stop=$'", text,
                      "'.");
             }
             settings.stops.push_back(text);
           });
  flags.add_choice<std::optional<InputFormat>>(
      "input_format", settings.input_format,
      {{"auto", std::nullopt}, {"text", InputFormat::text}, {"jsonl", InputFormat::jsonl}},
      "Format of the prompts; auto decides from the first line");
  flags.add("json", settings.json, "Write JSONL").by_default("true if the input is JSONL");
}

void check_prompt_flags(const DecodeSettings& settings) {
  if (settings.prompt && (settings.interactive || !settings.from_file.empty())) {
    refuse("--prompt is the only input. Leave out --decode_from_file and --decode_interactive.");
  }
  for (const std::string& text :
       {settings.prompt.value_or(""), settings.system_prompt.value_or("")}) {
    if (utf8(code_points(text)) != text)
      refuse("the prompt is not valid UTF-8. Give it in a file, with --encoding.");
  }
}

}  // namespace

int decode_command(const Arguments& arguments) {
  DecodeSettings settings;
  ModelChoice model;
  Path usr_dir;
  Flags flags("decode", "Translates lines, continues prompts, or classifies images.",
              "ringtrain decode --output_dir=run --decode_from_file=test.en \\\n"
              "    --decode_to_file=test.de --decode_hparams=beam_size=4,alpha=0.6");
  const auto chosen_model = add_model_flags(flags);
  add_usr_dir_flag(flags, usr_dir);
  flags.group("Input and output");
  flags
      .add("decode_from_file", settings.from_file,
           "Text or JSONL with one input per line, or an HDF5 or IDX file of images")
      .by_default("standard input");
  flags.add("decode_to_file", settings.to_file, "File to write, with one line per input")
      .by_default("standard output");
  add_encoding_flag(flags, settings.encoding);
  flags.add("decode_interactive", settings.interactive, "Answer each line as soon as it is read")
      .by_default("true on a terminal");
  add_image_array_flags(flags, settings.arrays);
  add_prompt_flags(flags, settings);
  flags.group("Search and sampling");
  flags.add("decode_hparams", settings.hparams,
            "Settings as name=value,name=value. The names are beam_size, alpha, extra_length, "
            "batch_size, max_input_size, return_beams, write_beam_scores, sampling_method, "
            "sampling_temp, sampling_keep_top_k and sampling_top_p");
  flags.add("random_seed", settings.random_seed, 0, "Seed for sampling");
  add_device_flags(flags, settings.device, "as in training");
  const RunFlags run_flags(flags);

  const auto parse = [&] {
    flags.parse(arguments);
    model = chosen_model();
    check_prompt_flags(settings);
    for (Path* path : {&settings.from_file, &settings.to_file}) {
      if (*path == "-") path->clear();
    }
    if (settings.interactive && !settings.from_file.empty()) {
      refuse("--decode_interactive reads standard input, so it takes no --decode_from_file.");
    }
    if (std::error_code missing; equivalent(settings.from_file, settings.to_file, missing)) {
      refuse("the output would replace the input. Give another --decode_to_file.");
    }
    settings.interactive |=
        settings.from_file.empty() && !settings.prompt && isatty(STDIN_FILENO) != 0;
  };
  return run_on_every_rank(parse, settings.device.stall_timeout, [&](Communicator& communicator) {
    load_usr_dir(usr_dir, communicator);
    Log log(communicator.rank() == 0);
    const FoundCheckpoint checkpoint = find_trained_model(model, communicator, log);
    communicator.together("checking the flags",
                          [&] { run_flags.compare_with(checkpoint.state, log); });
    advising_on_memory("Lower batch_size or beam_size in --decode_hparams.",
                       [&] { decode(checkpoint, settings, communicator, log); });
    return exit_done;
  });
}

}  // namespace ringtrain
