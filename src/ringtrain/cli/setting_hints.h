#pragma once

#include <functional>
#include <optional>
#include <string>

namespace ringtrain {

/// For a flag that other training programs have, such as --lr, or a hyperparameter written as a
/// flag: what to type instead. `has_flag` says whether the command has a flag of some name.
std::optional<std::string> hint_for_setting(
    const std::string& name, const std::string& value, const std::string& command,
    const std::function<bool(const std::string&)>& has_flag);

}  // namespace ringtrain
