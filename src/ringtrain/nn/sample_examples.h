#pragma once

#include "ringtrain/nn/examples.h"

namespace ringtrain {

/// Blank examples, for passes whose results do not matter. `items` counts images, or the target
/// tokens in sequences of at most `length`. A sequence's input is as long as its target.
Examples sample_examples(const Features& features, int64_t items, int64_t length);

}  // namespace ringtrain
