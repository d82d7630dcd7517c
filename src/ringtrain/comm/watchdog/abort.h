#pragma once

#include <string>

#include "ringtrain/comm/transport/transport.h"

namespace ringtrain {

/// Ends the job with `message`, unless another rank is already ending it with its own message.
///
/// One cause often makes many ranks fail at once, and the user should see one message. No fixed
/// rank can coordinate this, because any rank may be the one that is stuck. So a failing rank
/// notifies all the others and listens briefly. It prints nothing if another rank notified it
/// first, or if a lower rank did so at the same time.
[[noreturn]] void abort_job(Transport& transport, const std::string& message, ExitCode code);

/// Waits until `reporter`, which has announced an abort, has ended the job.
[[noreturn]] void wait_for_abort_by(int reporter, Transport& transport);

}  // namespace ringtrain
