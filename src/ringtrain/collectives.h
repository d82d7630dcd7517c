#pragma once

/// Public: collectives on a program's own arrays. docs/library.md is the manual.

#include "ringtrain/comm/communicator.h"
#include "ringtrain/comm/run.h"
#include "ringtrain/core/version.h"
