#include "ringtrain/checkpoint/hugging_face/export.h"

#include <iostream>

#include "ringtrain/cli/commands.h"
#include "ringtrain/cli/shared_flags.h"
#include "ringtrain/comm/agreement.h"

namespace ringtrain {

int export_command(const Arguments& arguments) {
  ExportSettings settings;
  Flags flags("export",
              "Writes a gpt2 or llama model as a folder that Hugging Face's transformers loads, "
              "and prints its path.",
              "ringtrain export --output_dir=run --export_dir=my-model --dtype=bf16");
  const auto chosen_model = add_model_flags(flags);
  flags.group("Export");
  flags.add("export_dir", settings.folder, "Folder to write").required();
  flags.add_choice<DType>("dtype", settings.dtype, {{"fp32", DType::fp32}, {"bf16", DType::bf16}},
                          "Data type of the weights");
  flags.add("adapter", settings.as_adapter,
            "Write LoRA's adapters alone, for PEFT, instead of merging them into the weights");
  flags.add("max_shard_bytes", settings.max_shard_bytes, 1,
            "Size at which the weights continue in another file");

  ModelChoice choice;
  const auto parse = [&] {
    flags.parse(arguments);
    choice = chosen_model();
  };
  return run_on_every_rank(parse, /*stall_timeout=*/0, [&](Communicator& communicator) {
    Log log(communicator.rank() == 0);
    const FoundCheckpoint found = find_trained_model(choice, communicator, log);
    on_first_rank(communicator, "exporting", [&] {
      export_model(found, settings, log);
      std::cout << settings.folder.string() << '\n';
    });
    return exit_done;
  });
}

}  // namespace ringtrain
