#include "ringtrain/predict/input.h"

#include <iostream>

#include "ringtrain/comm/agreement.h"
#include "ringtrain/io/encoding.h"

namespace ringtrain {

std::optional<std::string> read_typed_line(const std::string& given_encoding, int64_t line_number) {
  const std::string encoding = given_encoding.empty() ? "UTF-8" : given_encoding;
  std::string bytes;
  for (char byte = 0; std::cin.get(byte) && byte != '\n'; bytes += byte) {
    if (bytes.size() < max_line_bytes) continue;
    refuse("line ", line_number, " of the input is longer than the limit of ",
           byte_size(max_line_bytes), ". Put each sentence on its own line.");
  }
  if (bytes.empty() && !std::cin) return std::nullopt;
  std::string line;
  if (!Utf8Converter(encoding).convert(bytes, /*are_last=*/true, line)) {
    refuse("line ", line_number, " of the input is not valid ", encoding,
           " text. Give your terminal's encoding, as in --encoding=latin1.");
  }
  return line;
}

void for_each_input(const DecodeSettings& settings, Communicator& communicator, Log& log,
                    const std::function<Lines()>& read,
                    const std::function<void(const Lines&)>& visit) {
  if (settings.interactive) log.info("type a line and press Enter; press Ctrl-D to end");
  for (;;) {
    communicator.set_stall_timeout(0);  // A person or a pipe may take any time to send input.
    const Lines lines = unpack_lines(
        ask_first_rank(communicator, "waiting for input", [&] { return pack_lines(read()); }));
    communicator.set_stall_timeout(settings.device.stall_timeout);
    if (lines.empty()) return;
    visit(lines);
  }
}

}  // namespace ringtrain
