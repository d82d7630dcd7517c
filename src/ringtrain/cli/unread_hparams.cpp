#include "ringtrain/cli/unread_hparams.h"

#include <array>

#include "ringtrain/data/dataset.h"
#include "ringtrain/nn/optimizer.h"
#include "ringtrain/train/trainer.h"

namespace ringtrain {

std::set<std::string> unread_hparams(const HParamsSet& set) {
  const HParams common(set.hparams.values());
  const OptimizerSettings optimizer(common);
  Batching::from(common, 1);
  Windows::from(common);

  std::set<std::string> unread;
  for (const auto& [name, value] : common.values()) unread.insert(name);
  // A set does not name its problem, so try the model on each kind that there is.
  const std::array<Features, 4> kinds{ImageFeatures{28, 28, 1, 10}, ImageFeatures{32, 32, 3, 10},
                                      TextFeatures{8192, true}, TextFeatures{8192, false}};
  const ModelDefinition& model = models().at(set.model);
  std::set<std::string> reasons;
  bool takes_any = false;
  for (const Features& features : kinds) {
    // HParams records reads even when const, and those of a failed attempt must not count.
    const HParams hparams(common);  // NOLINT(performance-unnecessary-copy-initialization)
    try {
      model.make(hparams, features);
    } catch (const std::exception& error) {
      reasons.insert(error.what());
      continue;
    }
    takes_any = true;
    std::erase_if(unread, [&](const std::string& name) { return hparams.was_read(name); });
  }
  if (!takes_any) {
    refuse("the model ", set.model, " cannot be built for sample images or text:\n",
           join(std::vector(reasons.begin(), reasons.end()), "\n"));
  }
  return unread;
}

}  // namespace ringtrain
