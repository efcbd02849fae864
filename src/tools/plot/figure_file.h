#pragma once

#include <filesystem>

#include "tools/plot/canvas.h"

namespace polyrope::cli {

/// Where a figure goes: an SVG, PDF or PNG file, as its name says. The last two are rendered from the first.
class FigureFile {
 public:
  /// Refuses any other name, and a folder that is not there, before work is spent on the figure.
  explicit FigureFile(std::filesystem::path file);

  /// Replaces the file completely or not at all.
  void write(Canvas& canvas) const;

 private:
  std::filesystem::path file_;
  std::string extension_;
};

}  // namespace polyrope::cli
