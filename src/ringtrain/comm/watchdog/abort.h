#pragma once

#include <string>

#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// Ends the job with `message`, unless another rank is already ending it with its own.
///
/// One cause often fails many ranks at once, and the user should read of it once. No rank can be
/// the arbiter, since any may be the one that is stuck. So a failing rank tells all the others, and
/// listens for a moment: it keeps silent if another told it first, or a lower one at the same time.
[[noreturn]] void have_last_word(Transport& transport, const std::string& message, ExitCode code);

/// Stands still until `speaker`, which has said that it is failing, has ended the job.
[[noreturn]] void leave_last_word_to(int speaker, Transport& transport);

/// Posts a note without text to every other rank.
void tell_all(Transport& transport, Note::Kind kind);

}  // namespace ringtrain
