#pragma once

/// Public: models, problems and training loops of one's own. docs/own-models.md is the manual.

#include "ringtrain/cli/program.h"
#include "ringtrain/collectives.h"
#include "ringtrain/core/registration.h"
#include "ringtrain/data/dataset.h"
#include "ringtrain/data/problems/problems.h"
#include "ringtrain/device/transfer.h"
#include "ringtrain/models/ranges.h"
#include "ringtrain/models/registry.h"
#include "ringtrain/nn/causal_attention.h"
#include "ringtrain/nn/key_value_cache.h"
#include "ringtrain/nn/layers.h"
#include "ringtrain/nn/lora.h"
#include "ringtrain/nn/replica.h"
#include "ringtrain/nn/rotary_embedding.h"
#include "ringtrain/parallel/distributed_optimizer.h"
#include "ringtrain/parallel/open_device.h"
