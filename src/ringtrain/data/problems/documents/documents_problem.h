#pragma once

#include "ringtrain/data/problems/problems.h"

namespace ringtrain {

/// Whole documents and conversations, for pretraining and fine-tuning.
Problem documents_problem();

}  // namespace ringtrain
