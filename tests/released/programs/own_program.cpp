// A program with every command, which adds to each registry that docs/own-models.md lists.
#include <ringtrain/training.h>

#include "expect.h"

using namespace ringtrain;

namespace {

constexpr int32_t first_number = end_token + 1;

/// Each example counts up to 4.
void generate_counting(const DatagenSettings& settings, DatasetWriter& writer, Log& log) {
  log.info("counting in ", settings.data_dir.filename().string());
  writer.start(TextFeatures{.vocabulary_size = first_number + 5, .has_inputs = false});
  for (const SplitName split : {SplitName::train, SplitName::dev}) {
    std::vector<int32_t> tokens;
    for (int32_t number = 4; number >= 0; --number) {
      tokens.insert(tokens.begin(), first_number + number);
      writer.add_text(split, {}, tokens);
    }
  }
}

void generate_words(const DatagenSettings& settings, DatasetWriter& writer, Log& /*log*/) {
  const std::string line = read_file(settings.train_text);
  TextSample sample;
  sample.add(line);
  const Vocabulary vocabulary = Vocabulary::train(sample, settings.vocab_size);
  const std::vector<int32_t> tokens = vocabulary.encode(line);
  expect(vocabulary.size() == settings.vocab_size && vocabulary.decode(tokens) == line);
  writer.start(vocabulary, /*has_inputs=*/true);
  writer.add_text(SplitName::train, tokens, tokens);
  writer.add_text(SplitName::dev, tokens, tokens);
}

template <class Pixel>
void generate_shades(const DatagenSettings& /*settings*/, DatasetWriter& writer, Log& /*log*/) {
  writer.start(ImageFeatures{
      .height = 4, .width = 4, .channels = 1, .classes = 3, .floats = sizeof(Pixel) > 1});
  for (int32_t label = 0; label < 3; ++label) {
    writer.add_image(SplitName::train, std::vector<Pixel>(16, 80 * label), label);
  }
  writer.add_image(SplitName::dev, std::vector<Pixel>(16), 0);
}

/// Predicts a token from the one before it.
class Bigram final : public Model {
 public:
  Bigram(const HParams& hparams, const TextFeatures& text)
      : width_(hparams.integer("hidden_size", 2, 64)),
        dropout_(hparams.fraction("dropout")),
        embedding_(parameters(), "embedding", text.vocabulary_size, width_),
        norm_(parameters(), "norm", width_, hparams.real("norm_epsilon", 0, 1)),
        dense_(parameters(), "dense", width_, width_,
               {hparams.boolean("use_bias"), hparams.real("initializer_gain", 0)}),
        activation_(hparams.text("activation") == "relu" ? Activation::relu : Activation::none) {}

  Loss forward(Tape& tape, const Batch& any) override {
    const auto& batch = std::get<TextBatch>(any);
    expect(batch.inputs.sequences.count() == 0 && batch.labels.rows() == batch.targets.ids.rows());
    return embedding_.loss(tape, hidden(tape, batch.targets), batch, 0);
  }

  std::unique_ptr<Decoder> start_decoding(const Tape& tape, const PackedText& /*inputs*/,
                                          const std::vector<int32_t>& /*offsets*/) override {
    return std::make_unique<NextToken>(*this, tape);
  }

 private:
  struct NextToken final : Decoder {
    NextToken(Bigram& owner, Tape evaluating) : model(owner), tape(std::move(evaluating)) {}

    Tensor extend(std::span<const int32_t> /*parents*/, std::span<const int32_t> tokens) override {
      const auto column = [&](const std::vector<int32_t>& values) {
        return to_device(tape.backend(), values, {std::ssize(values)});
      };
      const PackedText text{column({tokens.begin(), tokens.end()}),
                            column(std::vector<int32_t>(tokens.size()))};
      return model.embedding_.logits(tape, model.hidden(tape, text)).value;
    }

    Bigram& model;
    Tape tape;
  };

  Variable hidden(Tape& tape, PackedText text) {
    // Every token gets position 0, so that decoding needs no history.
    text.positions = zeros(tape.backend(), DType::int32, text.ids.shape());
    ResidualStream x(tape, embedding_.embed(tape, text, dropout_), dropout_, text.row_keys);
    x += dense_(tape, x.normed(norm_), activation_);
    return x.normed(norm_);
  }

  int64_t width_;
  float dropout_;
  TiedEmbedding embedding_;
  LayerNorm norm_;
  Dense dense_;
  Activation activation_;
};

std::unique_ptr<Model> make_bigram(const HParams& hparams, const Features& features) {
  const auto* text = std::get_if<TextFeatures>(&features);
  if (text == nullptr || text->has_inputs) refuse("bigram is a language model.");
  return std::make_unique<Bigram>(hparams, *text);
}

const Registration problem_registration([] {
  problems().add("counting", {"Runs of numbers", {}, generate_counting});
  problems().add("words", {.summary = "One line of text",
                           .flags = {"train_text", "vocab_size"},
                           .generate = generate_words});
  problems().add("byte_shades", {"Grey squares", {}, generate_shades<uint8_t>});
  problems().add("float_shades", {"Grey squares as floats", {}, generate_shades<float>});
});

const Registration model_registration([] {
  models().add("bigram", {.summary = "Looks one token back",
                          .default_hparams_set = "bigram_base",
                          .make = make_bigram});
  const HParams base = training_hparams().define({{"hidden_size", 16},
                                                  {"dropout", 0.0},
                                                  {"norm_epsilon", 1e-6},
                                                  {"use_bias", true},
                                                  {"initializer_gain", 1.0},
                                                  {"activation", "relu"},
                                                  {"learning_rate_constant", 0.03}});
  hparams_sets().add("bigram_base", {.model = "bigram", .summary = "16 units", .hparams = base});

  const Dimension rate = Dimension::real("learning_rate_constant", 0.01, 0.1);
  expect(rate.least == 0.01 && rate.most == 0.1 && rate.scale == Dimension::Scale::linear);
  hparams_ranges().add(
      "bigram_range",
      {.summary = "One dimension of each kind",
       .dimensions = {rate, Dimension::integer("hidden_size", 8, 32, Dimension::Scale::log),
                      Dimension::discrete("dropout", {0.1, 0.2}),
                      Dimension::categorical("activation", {"relu", "none"})}});
});

}  // namespace

int main(int argc, char** argv) { return ringtrain::run_program(argc, argv); }
