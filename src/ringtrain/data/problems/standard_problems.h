#pragma once

#include "ringtrain/data/problems/problems.h"

/// tensor2tensor's problems of the same names, from the archives in which they are published.
namespace ringtrain {

Problem translate_ende_wmt32k();
Problem languagemodel_lm1b8k_packed();

}  // namespace ringtrain
