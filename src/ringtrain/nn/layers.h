#pragma once

#include <concepts>
#include <string>

#include "ringtrain/nn/ops.h"

/// Ops together with their parameters. A layer named "hidden" declares "hidden/weight" and so on.
namespace ringtrain {

/// A layer's output, to which the next op has yet to add the bias. That saves a pass over it.
struct DeferredBias {
  Variable output;
  Parameter* bias = nullptr;
};

class Dense {
 public:
  struct Options {
    bool bias = true;
    double initializer_gain = 1;
    double deviation = 0;  ///< Unless zero, the weight starts from this normal distribution
  };

  Dense(Parameters& parameters, const std::string& name, int64_t in, int64_t out, Options options);
  Dense(Parameters& parameters, const std::string& name, int64_t in, int64_t out)
      : Dense(parameters, name, in, out, Options{}) {}

  Variable operator()(Tape& tape, const Variable& input, Activation activation = Activation::none,
                      const Dropout& dropout = {}) const {
    return linear(tape, input, weight_, bias_, activation, dropout);
  }
  /// For a ResidualStream.
  DeferredBias with_deferred_bias(Tape& tape, const Variable& input) const;

  Parameter& weight() const { return weight_; }

 private:
  Parameter& weight_;
  Parameter* bias_;
};

class Conv2d {
 public:
  struct Options {
    int64_t size = 3;
    int64_t stride = 1;
    int64_t padding = 0;
    bool bias = true;
  };

  Conv2d(Parameters& parameters, const std::string& name, int64_t in, int64_t out, Options options);

  Variable operator()(Tape& tape, const Variable& input, Activation activation = Activation::none,
                      const Dropout& dropout = {}) const {
    return convolution(tape, input, weight_, bias_, options_.stride, options_.padding, activation,
                       dropout);
  }
  /// With max pooling, in one op where the backend has one.
  Variable pooled(Tape& tape, const Variable& input, Activation activation, int64_t window) const {
    return pooled_convolution(tape, input, weight_, bias_, options_.stride, options_.padding,
                              activation, window);
  }

 private:
  Options options_;
  Parameter& weight_;
  Parameter* bias_;
};

struct LayerNorm {
  LayerNorm(Parameters& parameters, const std::string& name, int64_t width,
            float norm_epsilon = 1e-5F);

  Variable operator()(Tape& tape, const Variable& input) const {
    return layer_norm(tape, input, gain, bias, epsilon);
  }

  Parameter& gain;
  Parameter& bias;
  float epsilon;
};

struct RmsNorm {
  RmsNorm(Parameters& parameters, const std::string& name, int64_t width,
          float norm_epsilon = 1e-5F);

  Variable operator()(Tape& tape, const Variable& input) const {
    return rms_norm(tape, input, gain, epsilon);
  }

  Parameter& gain;
  float epsilon;
};

class GroupNorm {
 public:
  GroupNorm(Parameters& parameters, const std::string& name, int64_t groups, int64_t channels,
            float epsilon = 1e-5F);

  Variable operator()(Tape& tape, const Variable& input) const {
    return group_norm(tape, input, groups_, affine_.gain, affine_.bias, affine_.epsilon);
  }

 private:
  int64_t groups_;
  LayerNorm affine_;
};

/// The running sum of a pre-norm transformer: `stream += block(stream.normed(norm))`.
/// An addition waits for the next norm, so that dropout, addition and norm are one pass.
class ResidualStream {
 public:
  ResidualStream(Tape& tape, Variable start, float dropout_rate, Tensor row_keys)
      : tape_(tape),
        sum_(std::move(start)),
        dropout_rate_(dropout_rate),
        row_keys_(std::move(row_keys)) {}

  void operator+=(Variable branch);
  /// A template, so that `stream += {value, gradient}` can only mean a Variable.
  void operator+=(std::same_as<DeferredBias> auto branch) {
    *this += std::move(branch.output);
    waiting_bias_ = branch.bias;
  }
  Variable normed(const LayerNorm& norm);
  Variable normed(const RmsNorm& norm);

  /// Runs one layer as a Tape::block(). `body` must capture the activations that it uses by value.
  void block(const std::function<void(Tape&, ResidualStream&)>& body);

 private:
  Dropout next_dropout();
  Variable keep_sum(NormedSum result);

  Tape& tape_;
  Variable sum_;
  Variable waiting_;
  Parameter* waiting_bias_ = nullptr;
  float dropout_rate_;
  Tensor row_keys_;
};

class MultiHeadAttention {
 public:
  /// Fewer `key_value_heads` than `heads` give grouped-query attention; zero means as many.
  MultiHeadAttention(Parameters& parameters, const std::string& name, int64_t width, int64_t heads,
                     double initializer_gain, int64_t key_value_heads = 0);

  Variable operator()(Tape& tape, const Variable& input, const Variable& memory,
                      const AttentionPattern& pattern, const Dropout& dropout) const;

  // The same in two parts, for a decoder that caches the keys and values.
  Variable keys_and_values(Tape& tape, const Variable& memory) const {
    return key_value_(tape, memory);
  }
  Variable cached(Tape& tape, const Variable& input, const Variable& cache,
                  const AttentionPattern& pattern) const {
    return output_(
        tape, attention(tape, query_(tape, input), cache, pattern, heads_, {}, key_value_heads_));
  }
  /// The released name of cached().
  Variable recall(Tape& tape, const Variable& input, const Variable& cache,
                  const AttentionPattern& pattern) const {
    return cached(tape, input, cache, pattern);
  }

 private:
  int64_t heads_;
  int64_t key_value_heads_;
  Dense query_;
  Dense key_value_;
  Dense output_;
};

/// Token embeddings with sinusoidal positions, tied to the projection onto the vocabulary.
class TiedEmbedding {
 public:
  TiedEmbedding(Parameters& parameters, const std::string& name, int64_t vocabulary, int64_t width);

  Variable embed(Tape& tape, const PackedText& text, float dropout_rate);
  Loss loss(Tape& tape, const Variable& hidden, const TextBatch& batch, float smoothing) const;
  /// Their columns are padded.
  Variable logits(Tape& tape, const Variable& hidden) const {
    return linear(tape, hidden, table_, nullptr);
  }

 private:
  Parameter& table_;
  Tensor timing_;
};

}  // namespace ringtrain
