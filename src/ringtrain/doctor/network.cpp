#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <fstream>
#include <memory>

#include "ringtrain/core/environment.h"
#include "ringtrain/doctor/checks.h"

/// Works out which interfaces NCCL would choose. It opens no connection.
namespace ringtrain {
namespace {

using Names = std::vector<std::string>;

constexpr const char* interface_setting = "NCCL_SOCKET_IFNAME";

/// Those that are up and have an IP address.
Names interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  Names names;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    const bool has_ip =
        entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6;
    if (has_ip && std::ranges::count(names, entry->ifa_name) == 0)
      names.emplace_back(entry->ifa_name);
  }
  return names;
}

/// A pattern is a list of prefixes; a leading ^ excludes them, and then = makes them whole names.
Names matching(Names names, std::string_view pattern) {
  const bool excludes = pattern.starts_with('^');
  pattern.remove_prefix(excludes ? 1 : 0);
  const bool whole = pattern.starts_with('=');
  pattern.remove_prefix(whole ? 1 : 0);
  const Names listed = split(pattern, ',');
  std::erase_if(names, [&](const std::string& name) {
    return excludes == std::ranges::any_of(listed, [&](const std::string& entry) {
             return whole ? name == entry : !entry.empty() && name.starts_with(entry);
           });
  });
  return names;
}

struct Setting {
  std::string pattern;
  std::string text;  ///< As the user would recognise it
};

/// NCCL reads the environment, then the user's file, then the site's.
std::optional<Setting> find_setting() {
  const std::string assignment = concat(interface_setting, "=");
  if (const std::string pattern = environment(interface_setting).value_or(""); !pattern.empty()) {
    return Setting{pattern, assignment + pattern};
  }
  const std::string users_file =
      environment("NCCL_CONF_FILE").value_or(environment("HOME").value_or("") + "/.nccl.conf");
  for (const std::string& path : Names{users_file, "/etc/nccl.conf"}) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with(assignment) && line != assignment) {
        return Setting{line.substr(assignment.size()), concat(line, " in ", path)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Findings check_network(int64_t nodes, bool uses_nccl) {
  const Names all = interfaces();
  const Names outward = matching(all, "^lo,docker,virbr");
  const Names infiniband = matching(all, "ib");
  const Names& best = infiniband.empty() ? outward : infiniband;
  const Verdict blocked = uses_nccl ? Verdict::failure : Verdict::warning;

  if (nodes > 1 && outward.empty()) {
    return {{blocked,
             concat("none of this node's interfaces (", join(all, ", "), ") leads to other nodes"),
             "Check the node with `ip address`; in a container, use the host's network."}};
  }
  const auto setting = find_setting();
  if (!setting)
    return {ok_finding("NCCL would connect over ", join(best.empty() ? all : best, ", "))};

  const Names chosen = matching(all, setting->pattern);
  const std::string fix = concat("Unset it, or name the cluster's network: ", interface_setting,
                                 "=", best.empty() ? "lo" : best.front(), ".");
  if (chosen.empty()) {
    return {
        {blocked, concat(setting->text, " matches none of the interfaces ", join(all, ", ")), fix}};
  }
  const Names inward = matching(chosen, "lo,docker,virbr");
  if (nodes > 1 && !inward.empty()) {
    const bool loopback = std::ranges::count(inward, "lo") > 0;
    return {{inward == chosen ? blocked : Verdict::warning,
             concat(setting->text, " makes ", loopback ? "loopback (lo)" : join(inward, ", "),
                    " eligible, which other nodes cannot reach"),
             fix}};
  }
  return {ok_finding("NCCL would connect over ", join(chosen, ", "), ", by ", setting->text)};
}

}  // namespace ringtrain
