#pragma once

#include <array>
#include <string>

#include "ringtrain/data/problems/problems.h"

namespace ringtrain {

/// Where a data set in MNIST's four files is published.
struct MnistSource {
  std::string name;  ///< Names its download folder, and replaces {name} in a mirror's URL
  std::string url;   ///< The URL of the folder that holds the files
  Path installed;    ///< Where a package puts them; may be empty
  /// The content_checksum() of the training images and labels, then of the test images and labels.
  std::array<uint64_t, 4> checksums{};
};

MnistSource mnist_source();
MnistSource fashion_mnist_source();

/// Images of ten classes or more. The test images are the dev split.
Problem mnist_problem(std::string summary, MnistSource source);

}  // namespace ringtrain
