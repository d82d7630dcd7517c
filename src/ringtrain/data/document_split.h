#pragma once

#include <memory>
#include <string>

#include "ringtrain/data/dataset.h"
#include "ringtrain/io/hdf5.h"

namespace ringtrain {

/// The examples are the windows of the split's token stream, and then its conversations. The
/// stream's first token is not a target. Training drops a short last window, unless it is the only
/// one.
std::unique_ptr<Split> open_document_split(std::shared_ptr<const Hdf5File> file,
                                           const std::string& name, const Windows& windows);

}  // namespace ringtrain
