#pragma once

#include "ringtrain/data/problems/problems.h"

namespace ringtrain {

/// A published file, which may be a tar archive.
struct Archive {
  std::string url;
  std::vector<std::string> members;  ///< Those that are needed; none if it is no archive
};

/// The paths of the members under --tmp_dir, or of the file itself. Those that are missing are
/// unpacked there, from an archive that is downloaded if the settings allow it.
std::vector<Path> unpack(const Archive& archive, const DatagenSettings& settings, Log& log);

}  // namespace ringtrain
