#include "tools/vlm/line_reader.h"

#include <poll.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/require.h"
#include "base/strip.h"

namespace polyrope::cli {

LineReader::LineReader(const std::string& file) {
  if (file != "-") {
    name_ = file;
    // Without O_NONBLOCK, a named pipe would wait here for its writer.
    if (!file_.emplace(file, O_RDONLY | O_NONBLOCK).is_open())
      fail("cannot read {}: {}", name_, system_cause());
  }
  fill(0);
}

void LineReader::fill(int milliseconds) {
  pollfd input{.fd = file_ ? file_->number() : STDIN_FILENO, .events = POLLIN};
  if (poll(&input, 1, milliseconds) <= 0) return;
  chunk_.resize(std::size_t{1} << 16);
  const ssize_t count = read(input.fd, chunk_.data(), chunk_.size());
  if (count < 0 && errno != EINTR && errno != EAGAIN) fail("cannot read {}: {}", name_, system_cause());
  chunk_.resize(std::max<ssize_t>(count, 0));
  taken_ = 0;
  ended_ = count == 0;
  if (begun_ || count <= 0) return;
  begun_ = true;
  const std::string start = chunk_.substr(0, 2);
  require(start != "\xFF\xFE" && start != "\xFE\xFF" && !start.contains('\0'),
          "{}: it is in UTF-16, or is not text; save it as UTF-8", name_);
}

std::optional<std::string> LineReader::next() {
  constexpr int kWaitMilliseconds = 100;
  constexpr std::size_t kBomAndCrBytes = 4;
  std::string line;
  while (true) {
    if (closed_) return std::nullopt;
    const std::string_view rest = std::string_view(chunk_).substr(taken_);
    const std::size_t end = std::min(rest.find('\n'), rest.size());
    if (!skipping_) line += rest.substr(0, end);
    taken_ += std::min(end + 1, rest.size());
    if (end < rest.size()) {
      if (std::exchange(skipping_, false)) continue;
      break;
    }
    if (ended_ && line.empty()) return std::nullopt;
    skipping_ |= line.size() > kMaxBytes + kBomAndCrBytes;
    if (ended_ || (skipping_ && !line.empty())) break;
    fill(kWaitMilliseconds);
  }
  if (line.ends_with('\r')) line.pop_back();
  line = without_bom(line);
  return line;
}

std::string read_prompt(const std::string& file) {
  LineReader lines(file);
  std::string prompt = lines.next().value_or("");
  while (prompt.size() <= LineReader::kMaxBytes) {
    const std::optional<std::string> line = lines.next();
    if (!line) break;
    prompt.append("\n").append(*line);
  }
  require(prompt.size() <= LineReader::kMaxBytes, "{}: the prompt is past the limit of {} MiB", lines.name(),
          LineReader::kMaxBytes >> 20);
  require(!prompt.empty(), "{}: the prompt is empty", lines.name());
  return prompt;
}

}  // namespace polyrope::cli
