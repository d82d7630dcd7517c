#include "ringtrain/nn/layers.h"

#include <bit>
#include <cmath>
#include <utility>

#include "ringtrain/core/error.h"
#include "ringtrain/device/transfer.h"

namespace ringtrain {
namespace {

// tensor2tensor's layout: all the sines, then all the cosines.
Tensor timing_signal(Backend& backend, int64_t positions, int64_t width) {
  const int64_t half = width / 2;
  std::vector<float> signal(static_cast<size_t>(positions * width));
  for (int64_t i = 0; i < half; ++i) {
    const double rate = std::pow(1e-4, static_cast<double>(i) / std::max<int64_t>(half - 1, 1));
    for (int64_t position = 0; position < positions; ++position) {
      signal[position * width + i] = static_cast<float>(std::sin(position * rate));
      signal[position * width + half + i] = static_cast<float>(std::cos(position * rate));
    }
  }
  return to_device(backend, signal, {positions, width});
}

Parameter* bias_for(Parameters& parameters, const std::string& name, int64_t size, bool wanted) {
  return wanted ? &parameters.declare(name + "/bias", {size}, Initializer::constant(0)) : nullptr;
}

int64_t checked_heads(const std::string& name, int64_t width, int64_t heads,
                      int64_t key_value_heads) {
  if (heads < 1 || width % heads != 0 || key_value_heads < 0 ||
      (key_value_heads > 0 && heads % key_value_heads != 0)) {
    refuse(name, " has a width of ", width, ", ", heads, " heads and ", key_value_heads,
           " key-value heads. Make the width a multiple of the heads, and the heads a multiple of "
           "the key-value heads.");
  }
  return heads;
}

Dense key_value_layer(Parameters& parameters, const std::string& name, int64_t width,
                      int64_t key_width, double initializer_gain) {
  // This gives the variance that keys and values would have as two separate matrices.
  const double factor =
      static_cast<double>(width + 2 * key_width) / static_cast<double>(width + key_width);
  return {parameters, name, width, 2 * key_width, {false, factor * initializer_gain}};
}

}  // namespace

Dense::Dense(Parameters& parameters, const std::string& name, int64_t in, int64_t out,
             Options options)
    : weight_(parameters.declare(name + "/weight", {out, in},
                                 options.deviation > 0
                                     ? Initializer::normal(options.deviation)
                                     : Initializer::glorot(in, out, options.initializer_gain))),
      bias_(bias_for(parameters, name, out, options.bias)) {}

DeferredBias Dense::with_deferred_bias(Tape& tape, const Variable& input) const {
  if (!tape.backend().info().uses(FastPath::fused_bias)) return {(*this)(tape, input)};
  return {linear(tape, input, weight_, nullptr), bias_};
}

Conv2d::Conv2d(Parameters& parameters, const std::string& name, int64_t in, int64_t out,
               Options options)
    : options_(options),
      weight_(parameters.declare(name + "/weight", {out, options.size, options.size, in},
                                 Initializer::glorot(in * options.size * options.size,
                                                     out * options.size * options.size))),
      bias_(bias_for(parameters, name, out, options.bias)) {}

LayerNorm::LayerNorm(Parameters& parameters, const std::string& name, int64_t width,
                     float norm_epsilon)
    : gain(parameters.declare(name + "/gain", {width}, Initializer::constant(1))),
      bias(parameters.declare(name + "/bias", {width}, Initializer::constant(0))),
      epsilon(norm_epsilon) {}

RmsNorm::RmsNorm(Parameters& parameters, const std::string& name, int64_t width, float norm_epsilon)
    : gain(parameters.declare(name + "/gain", {width}, Initializer::constant(1))),
      epsilon(norm_epsilon) {}

GroupNorm::GroupNorm(Parameters& parameters, const std::string& name, int64_t groups,
                     int64_t channels, float epsilon)
    : groups_(groups), affine_(parameters, name, channels, epsilon) {
  if (groups < 1 || channels % groups != 0) {
    refuse(name, " cannot divide ", channels, " channels into ", groups,
           " groups. Make the channels a multiple of the groups.");
  }
}

void ResidualStream::operator+=(Variable branch) {
  require(!waiting_.value,
          "a residual stream needs a norm between two additions. Join the two branches with add() "
          "first.");
  waiting_ = std::move(branch);
}

Variable ResidualStream::normed(const LayerNorm& norm) {
  return keep_sum(residual_norm(tape_, sum_, waiting_, next_dropout(), norm.gain, norm.bias,
                                norm.epsilon, waiting_bias_));
}

Variable ResidualStream::normed(const RmsNorm& norm) {
  return keep_sum(residual_rms_norm(tape_, sum_, waiting_, next_dropout(), norm.gain, norm.epsilon,
                                    waiting_bias_));
}

Dropout ResidualStream::next_dropout() {
  return waiting_.value ? tape_.dropout(dropout_rate_, row_keys_) : Dropout{};
}

Variable ResidualStream::keep_sum(NormedSum result) {
  sum_ = std::move(result.sum);
  waiting_ = {};
  waiting_bias_ = nullptr;
  return std::move(result.normed);
}

void ResidualStream::block(const std::function<void(Tape&, ResidualStream&)>& body) {
  if (!tape_.recomputes_blocks()) {
    tape_.block([&](Tape& tape) {
      body(tape, *this);
      return std::vector<Variable>();
    });
    return;
  }
  const auto last_bias = std::make_shared<Parameter*>();
  std::vector<Variable> outputs = tape_.block([start = *this, body, last_bias](Tape& tape) {
    ResidualStream stream = start;
    body(tape, stream);
    *last_bias = stream.waiting_bias_;
    return std::vector{stream.sum_, stream.waiting_};
  });
  sum_ = std::move(outputs[0]);
  waiting_ = std::move(outputs[1]);
  waiting_bias_ = *last_bias;
}

MultiHeadAttention::MultiHeadAttention(Parameters& parameters, const std::string& name,
                                       int64_t width, int64_t heads, double initializer_gain,
                                       int64_t key_value_heads)
    : heads_(checked_heads(name, width, heads, key_value_heads)),
      key_value_heads_(key_value_heads),
      query_(parameters, name + "/query", width, width, {false, initializer_gain}),
      key_value_(key_value_layer(parameters, name + "/key_value", width,
                                 key_value_heads == 0 ? width : width / heads * key_value_heads,
                                 initializer_gain)),
      output_(parameters, name + "/output", width, width, {false, initializer_gain}) {}

Variable MultiHeadAttention::operator()(Tape& tape, const Variable& input, const Variable& memory,
                                        const AttentionPattern& pattern,
                                        const Dropout& dropout) const {
  const bool attends_to_itself = input.value.raw() == memory.value.raw() &&
                                 input.value.shape() == memory.value.shape() &&
                                 input.gradient == memory.gradient &&
                                 pattern.queries.offsets.raw() == pattern.keys.offsets.raw();
  // The flat buffers hold the last declared parameter first, so the queries' weight follows the
  // others. Only a tiny width leaves padding between them.
  const bool one_gemm = attends_to_itself && tape.backend().info().uses(FastPath::fused_qkv) &&
                        are_stacked(key_value_.weight(), query_.weight());
  const Variable query = one_gemm ? Variable() : query_(tape, input);
  const Variable key_value = one_gemm
                                 ? stacked_linear(tape, input, key_value_.weight(), query_.weight())
                                 : key_value_(tape, memory);
  return output_(tape,
                 attention(tape, query, key_value, pattern, heads_, dropout, key_value_heads_));
}

TiedEmbedding::TiedEmbedding(Parameters& parameters, const std::string& name, int64_t vocabulary,
                             int64_t width)
    : table_(parameters.declare(name + "/weight", {vocabulary, width},
                                Initializer::normal(1 / std::sqrt(width)), row_multiple)) {}

Variable TiedEmbedding::embed(Tape& tape, const PackedText& text, float dropout_rate) {
  const int64_t width = table_.shape.columns();
  // Evaluation takes sequences of any length. The minimum covers every set's max_length.
  const int64_t positions = std::max<int64_t>(text.sequences.longest, 256);
  if (timing_.rows() < positions) {
    timing_ = timing_signal(tape.backend(), std::bit_ceil<uint64_t>(positions), width);
  }
  return embedding(tape, text, table_, timing_, std::sqrt(static_cast<float>(width)),
                   tape.dropout(dropout_rate, text.row_keys));
}

Loss TiedEmbedding::loss(Tape& tape, const Variable& hidden, const TextBatch& batch,
                         float smoothing) const {
  Loss loss = linear_cross_entropy(tape, hidden, table_, batch.labels, smoothing);
  loss.sequences = batch.targets.sequences;
  return loss;
}

}  // namespace ringtrain
