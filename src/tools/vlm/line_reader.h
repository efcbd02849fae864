#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "base/descriptor.h"

namespace polyrope::cli {

/// The lines of a UTF-8 file, a pipe or "-", each as soon as it has come, without a BOM, CR or LF.
class LineReader {
 public:
  /// A longer line is cut somewhere past this, and its rest is skipped.
  static constexpr std::size_t kMaxBytes = std::size_t{64} << 20;

  /// Refuses a file that cannot be read or is UTF-16. A pipe may be refused only by next().
  explicit LineReader(const std::string& file);

  /// Unset at the end, or soon after close().
  std::optional<std::string> next();
  /// Any thread may call it.
  void close() { closed_ = true; }

  /// What messages call the file.
  const std::string& name() const { return name_; }

 private:
  /// Reads what comes within that time.
  void fill(int milliseconds);

  std::string name_ = "standard input";
  std::optional<Descriptor> file_;
  std::string chunk_;
  std::size_t taken_ = 0;  // of `chunk_`
  bool begun_ = false;
  bool ended_ = false;
  bool skipping_ = false;  // the rest of a line that is too long
  std::atomic<bool> closed_ = false;
};

/// The whole of such a file, with LF between its lines and none after the last.
std::string read_prompt(const std::string& file);

}  // namespace polyrope::cli
