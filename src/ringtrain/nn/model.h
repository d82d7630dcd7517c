#pragma once

#include <vector>

#include "ringtrain/core/error.h"
#include "ringtrain/nn/batch.h"
#include "ringtrain/nn/decoder.h"
#include "ringtrain/nn/loss.h"
#include "ringtrain/nn/tape.h"

namespace ringtrain {

/// A model declares its parameters when it is constructed, and writes only its forward pass.
class Model {
 public:
  virtual ~Model() = default;

  virtual Loss forward(Tape& tape, const Batch& batch) = 0;
  /// Of the GEMMs and convolutions in a forward and a backward pass, for benchmarks.
  virtual double flops(const Examples& /*examples*/) const { return 0; }
  /// For `decode` on text. `offsets` are the inputs', on the host.
  virtual std::unique_ptr<Decoder> start_decoding(const Tape& /*tape*/,
                                                  const PackedText& /*inputs*/,
                                                  const std::vector<int32_t>& /*offsets*/) {
    refuse("this model cannot decode text, since it does not override start_decoding().");
  }

  /// Whether start_decoding() takes each prompt but its last token as the inputs, and computes
  /// them in one pass. Any other language model is given its prompts a token at a time.
  virtual bool prefills() const { return false; }
  /// The most tokens in a prompt and its continuation. Zero means no limit.
  virtual int64_t max_positions() const { return 0; }

  /// The sizes at which a GPU checks its fused attention when a job starts. The default reaches
  /// every kernel.
  virtual std::vector<int64_t> head_sizes() const { return {32, 64, 128}; }

  Parameters& parameters() { return parameters_; }

 private:
  Parameters parameters_;
};

}  // namespace ringtrain
