#pragma once

#include <functional>
#include <map>
#include <string>

#include "ringtrain/comm/communicator.h"

/// Ways for ranks to be sure of the same things.
namespace ringtrain {

using Facts = std::map<std::string, std::string>;

/// Refuses, on every rank, if any rank's facts differ from rank 0's; names the rank and the fact.
void refuse_disagreement(Communicator& communicator, const Facts& facts);

/// Runs `work` on rank 0 alone. Every rank gets its text, or its error.
std::string ask_first_rank(Communicator& communicator, const std::string& label,
                           const std::function<std::string()>& work);
/// The same without a result.
void on_first_rank(Communicator& communicator, const std::string& label,
                   const std::function<void()>& work);

}  // namespace ringtrain
