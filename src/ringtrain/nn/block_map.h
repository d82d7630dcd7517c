#pragma once

#include <map>
#include <set>

#include "ringtrain/nn/model.h"

namespace ringtrain {

/// Where a model's forward pass uses its parameters.
struct BlockMap {
  int blocks = 0;
  /// A parameter that several blocks use counts as outside them. An unused one is missing.
  std::map<const Parameter*, int> block_of;
  std::set<const Parameter*> read_in_fp32;
};

/// Evaluates one blank example with weights of zero, so that a model need not declare its blocks
/// twice. The parameters are not allocated yet, and the pass takes the memory of only the largest.
BlockMap map_blocks(Backend& backend, Model& model, DType compute, const Features& features);

}  // namespace ringtrain
