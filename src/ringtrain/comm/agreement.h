#pragma once

#include <functional>
#include <map>
#include <string>

#include "ringtrain/comm/communicator.h"

/// Helpers that make all ranks agree on settings, results and errors.
namespace ringtrain {

using Facts = std::map<std::string, std::string>;

/// Throws on every rank if any rank's facts differ from those of rank 0. The message names the rank
/// and the fact.
void refuse_disagreement(Communicator& communicator, const Facts& facts);

/// Runs `work` on rank 0 only. Every rank gets the text that it returns, or the error that it
/// throws.
std::string ask_first_rank(Communicator& communicator, const std::string& label,
                           const std::function<std::string()>& work);
/// Runs `work` in another thread while this one keeps the job alive. It is for work that may take
/// longer than the stall timeout, and that does not use the communicator.
void keeping_alive(Communicator& communicator, const std::function<void()>& work);

/// Like ask_first_rank(), for work that has no result.
void on_first_rank(Communicator& communicator, const std::string& label,
                   const std::function<void()>& work);

}  // namespace ringtrain
