#include "ringtrain/decode/search_settings.h"

#include "ringtrain/core/error.h"

namespace ringtrain {

HParams SearchSettings::defaults(bool has_inputs) {
  return HParams({{"beam_size", has_inputs ? 4 : 1},
                  {"alpha", 0.6},
                  {"extra_length", 100},
                  {"batch_size", 32},
                  {"sampling_method", "argmax"},
                  {"sampling_temp", 1.0},
                  {"sampling_keep_top_k", -1}});
}

SearchSettings SearchSettings::from(std::string_view overrides, bool has_inputs) {
  HParams hparams = defaults(has_inputs);
  hparams.apply_overrides(overrides);
  SearchSettings settings{
      .beam_size = hparams.integer("beam_size", 1, 1024),
      .alpha = hparams.real("alpha", 0, 10),
      .extra_length = hparams.integer("extra_length", 1, 1 << 16),
      .batch_size = hparams.integer("batch_size", 1, 1 << 16),
      .samples =
          hparams.choice("sampling_method", std::vector<std::string>{"argmax", "random"}) == 1};
  if (settings.samples) {
    if (hparams.was_overridden("beam_size") && settings.beam_size > 1) {
      refuse("sampling_method=random draws one output, so it takes no beam_size above 1.");
    }
    settings.beam_size = 1;
    settings.temperature = hparams.real("sampling_temp", 1e-6);
    settings.keep_top_k = std::max<int64_t>(hparams.integer("sampling_keep_top_k", -1), 0);
  }
  for (const std::string& name : hparams.unread_overrides()) {
    refuse(name, " has no effect without sampling_method=random. Add that, or leave it out.");
  }
  return settings;
}

}  // namespace ringtrain
