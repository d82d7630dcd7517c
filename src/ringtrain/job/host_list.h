#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ringtrain {

constexpr int64_t max_listed_hosts = 65536;
constexpr size_t max_host_name_length = 255;

/// Expands a Slurm host list as `scontrol show hostnames` does: "n[08-10],gpu1" gives n08, n09, n10
/// and gpu1. Refuses a malformed list, or one past the limits, before it expands anything.
std::vector<std::string> expand_host_list(std::string_view list);

/// The reverse, for options such as --exclude. Duplicates are dropped, and the hosts are sorted.
std::string compress_host_list(const std::vector<std::string>& hosts);

}  // namespace ringtrain
