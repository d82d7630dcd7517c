#include "fuzz/invariants.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "fuzz/helpers.h"
#include "ringtrain/core/hparams.h"
#include "ringtrain/data/problems/idx_reader.h"
#include "ringtrain/io/line_reader.h"
#include "ringtrain/job/host_list.h"

namespace ringtrain {
namespace {

/// The file that holds exactly what the reader gave.
std::string rewritten_idx(const Path& path) {
  IdxReader reader(path);
  std::string bytes{0, 0, static_cast<char>(reader.type()),
                    static_cast<char>(reader.sizes().size())};
  for (const int64_t size : reader.sizes()) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  }
  for (int64_t item = 0; item < reader.count(); ++item) {
    const std::span<const uint8_t> values = reader.next();
    bytes.append(values.begin(), values.end());
  }
  reader.finish();
  return bytes;
}

std::vector<std::string> lines_of(std::string_view bytes) {
  const MemoryFile file(bytes);
  LineReader reader(file.path());
  std::vector<std::string> lines;
  while (std::optional<std::string> line = reader.next()) lines.push_back(std::move(*line));
  return lines;
}

HParams one_of_each_type() {
  return HParams(
      {{"flag", false}, {"count", int64_t{1}}, {"rate", 0.5}, {"name", std::string("adam")}});
}

}  // namespace

bool check_idx(std::string_view bytes) {
  const MemoryFile file(bytes);
  std::string rewritten;
  if (!accepted([&] { rewritten = rewritten_idx(file.path()); })) return false;
  require(checksum(rewritten) == content_checksum(file.path()), "an IDX file was misread");
  return true;
}

bool check_text(std::string_view bytes) {
  std::vector<std::string> lines;
  if (!accepted([&] { lines = lines_of(bytes); })) return false;
  std::string clean = "first\n";  // So that no line is taken for an archive's signature
  for (const std::string& line : lines) {
    require(std::ranges::none_of(line, [](unsigned char byte) { return byte < ' '; }),
            "a line holds a control character");
    require(!line.starts_with(' ') && !line.ends_with(' ') && line.find("  ") == std::string::npos,
            "a line holds needless spaces");
    clean += line + '\n';
  }
  lines.insert(lines.begin(), "first");
  require(lines_of(clean) == lines, "clean lines do not read back as they are");
  return true;
}

bool check_host_list(std::string_view list) {
  std::vector<std::string> hosts;
  if (!accepted([&] { hosts = expand_host_list(list); })) return false;
  require(std::ssize(hosts) <= max_listed_hosts, "a list gave too many hosts");
  for (const std::string& host : hosts) {
    require(!host.empty() && host.size() <= max_host_name_length, "a name has a wrong length");
    require(host.find_first_of("[], ") == std::string::npos, "a name holds a list's syntax");
  }
  require(expand_host_list(join(hosts, ",")) == hosts, "plain names do not expand to themselves");
  return true;
}

bool check_hparams(std::string_view assignments) {
  const HParams before = one_of_each_type();
  HParams after = before;
  if (!accepted([&] { after.apply_overrides(assignments); })) return false;
  require(after.values().size() == before.values().size(), "an override added a name");
  for (const auto& [name, value] : after.values()) {
    const HParams::Value& old = before.values().at(name);
    require(value.index() == old.index(), name, " changed its type");
    require(value == old || after.was_overridden(name), name, " changed unnoticed");
    HParams again = before;
    again.apply_overrides(concat(name, "=\"", to_string(value), '"'));
    require(again.values().at(name) == value, name, " does not read back as it prints");
  }
  require(std::isfinite(std::get<double>(after.values().at("rate"))), "a number is not finite");
  return true;
}

}  // namespace ringtrain
