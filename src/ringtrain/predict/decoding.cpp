#include "ringtrain/predict/decoding.h"

#include "ringtrain/checkpoint/trained_model.h"
#include "ringtrain/comm/agreement.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/predict/images.h"
#include "ringtrain/predict/prompts.h"
#include "ringtrain/predict/text.h"

namespace ringtrain {

namespace {

void check_flags(const DecodeSettings& settings, const SearchSettings& search,
                 const Features& features) {
  if (has_documents(features)) {
    if (!search.return_beams && search.max_input_size == 0) return;
    refuse("return_beams and max_input_size are only for models of lines. Leave them out.");
  }
  if (settings.chat || settings.json || settings.input_format || !settings.stops.empty()) {
    refuse(
        "--chat, --system_prompt, --stop, --json and --input_format are only for pretrained "
        "models, "
        "and for those trained on languagemodel_documents.");
  }
  if (settings.prompt && std::holds_alternative<ImageFeatures>(features)) {
    refuse("this model takes images, and no --prompt. Give them as --decode_from_file.");
  }
}

}  // namespace

void decode(const FoundCheckpoint& checkpoint, const DecodeSettings& settings,
            Communicator& communicator, Log& log) {
  const Features& features = checkpoint.state.features;
  const auto* text = std::get_if<TextFeatures>(&features);
  SearchSettings search;
  communicator.together("reading --decode_hparams", [&] {
    search =
        SearchSettings::from(join(settings.hparams, ","), text != nullptr && text->has_inputs, log);
    search.seed = settings.random_seed;
    check_flags(settings, search, features);
  });
  refuse_disagreement(communicator, {{"--decode_hparams", join(settings.hparams, ",")},
                                     {"--random_seed", concat(settings.random_seed)}});
  PredictionOutput output(settings.to_file, communicator);
  TrainedModel model(checkpoint, settings.device, communicator, log);

  const Stopwatch watch;
  if (text == nullptr) {
    if (!settings.encoding.empty()) log.warn("--encoding has no effect on images.");
    predict_images(*model.replica, std::get<ImageFeatures>(features), settings, search.batch_size,
                   output, communicator, log);
  } else {
    const std::string vocabulary = ask_first_rank(communicator, "reading the vocabulary", [&] {
      std::string stored = read_vocabulary(checkpoint);
      if (stored.empty() && text->has_documents)
        refuse(checkpoint.path.string(), " has no tokenizer.json.");
      return stored;
    });
    std::unique_ptr<Tokenizer> tokenizer;
    communicator.together("loading the tokenizer", [&] {
      if (!vocabulary.empty()) tokenizer = load_tokenizer(vocabulary);
    });
    if (tokenizer) search.special = tokenizer->special_tokens();
    const SharedSearch shared{*model.replica, *text, search, communicator};
    text->has_documents ? complete_prompts(shared, *tokenizer, settings, output, log)
                        : predict_text(shared, tokenizer.get(), settings, output, log);
  }
  output.finish();
  log.info("decoded ",
           counted(output.count(), text == nullptr       ? "image"
                                   : text->has_documents ? "prompt"
                                                         : "line"),
           " with ", checkpoint.path.string(), " in ", duration(watch.seconds()));
}

}  // namespace ringtrain
