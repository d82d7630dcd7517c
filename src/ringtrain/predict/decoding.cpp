#include "ringtrain/predict/decoding.h"

#include "ringtrain/checkpoint/trained_model.h"
#include "ringtrain/comm/agreement.h"
#include "ringtrain/core/clock.h"
#include "ringtrain/predict/images.h"
#include "ringtrain/predict/text.h"

namespace ringtrain {

void decode(const FoundCheckpoint& checkpoint, const DecodeSettings& settings,
            Communicator& communicator, Log& log) {
  const Features& features = checkpoint.state.features;
  const auto* text = std::get_if<TextFeatures>(&features);
  SearchSettings search;
  communicator.together("reading --decode_hparams", [&] {
    search =
        SearchSettings::from(join(settings.hparams, ","), text != nullptr && text->has_inputs, log);
    search.seed = settings.random_seed;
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
    predict_text(*model.replica, checkpoint, search, settings, output, communicator, log);
  }
  output.finish();
  log.info("decoded ", counted(output.count(), text != nullptr ? "line" : "image"), " with ",
           checkpoint.path.string(), " in ", duration(watch.seconds()));
}

}  // namespace ringtrain
