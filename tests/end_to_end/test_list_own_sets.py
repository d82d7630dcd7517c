"""`ringtrain list` on the hyperparameter sets of a user's own models."""

import json

from support.programs import ringtrain

MODELS = """
#include <ringtrain/training.h>
using namespace ringtrain;
static std::unique_ptr<Model> make_own(const HParams& hparams, const Features& features) {
  // Reads a value only for a kind of problem that it then refuses.
  if (std::holds_alternative<TextFeatures>(features)) hparams.integer("context", 1);
  hparams.integer("depth", 1);
  return models().at("mnist_cnn").make(hparams, features);
}
static std::unique_ptr<Model> make_picky(const HParams&, const Features&) {
  refuse("picky needs images of 100 x 100.");
}
static const Registration own([] {
  HParams hparams = hparams_sets().at("mnist_cnn").hparams;
  hparams.define({{"context", 8}, {"depth", 2}, {"forgotten", 0.5}});
  models().add("own", {"", "own", make_own});
  hparams_sets().add("own", {"own", "", hparams});
  models().add("picky", {"", "picky", make_picky});
  hparams_sets().add("picky", {"picky", "", hparams});
});
"""


def test_unread_values_are_found_by_building_the_users_model(tmp_path):
    (tmp_path / "models.cpp").write_text(MODELS)

    def listed(name):
        result = ringtrain("list", f"--usr_dir={tmp_path}", f"--hparams_set={name}", "--json")
        return json.loads(result.stdout), result.stderr

    own, built_in = listed("own")[0], listed("mnist_cnn")[0]
    assert set(own["unread"]) - set(built_in["unread"]) == {"context", "forgotten"}
    picky, warning = listed("picky")
    assert (picky["unread"], picky["hparams"]["depth"]) == (None, 2)
    assert "picky needs images of 100 x 100" in warning
