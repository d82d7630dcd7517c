#include "ringtrain/predict/output.h"

#include <unistd.h>

#include <iostream>

#include "ringtrain/comm/agreement.h"
#include "ringtrain/io/output_file.h"

namespace ringtrain {

PredictionOutput::PredictionOutput(const Path& path, Communicator& communicator)
    : writes_(communicator.rank() == 0) {
  on_first_rank(communicator, "checking --decode_to_file", [&] {
    if (path.empty()) return;
    prepare_to_write(path);
    write_file(file_.emplace(path).temporary(), "");
  });
}

void PredictionOutput::add(std::span<const std::string> lines) {
  count_ += std::ssize(lines);
  if (!lines.empty()) add_part(join(lines, "\n") + '\n');
}

bool PredictionOutput::is_terminal() const {
  return writes_ && !file_ && isatty(STDOUT_FILENO) != 0;
}

void PredictionOutput::add_part(std::string_view text) {
  if (!writes_) return;
  if (file_) return append_to_file(file_->temporary(), text);
  if (!(std::cout << text << std::flush)) fail("cannot write the output: ", system_reason(), '.');
}

void PredictionOutput::finish() {
  if (file_) file_->commit();
}

}  // namespace ringtrain
