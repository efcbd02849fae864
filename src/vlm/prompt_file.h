#pragma once

#include <map>
#include <string_view>

#include "base/sealed_stream.h"
#include "polyrope/vlm/prompt.h"

namespace polyrope::vlm {

/// A Prompt as a part of a file: its ids, its segments, and its images with their pixels.
struct PromptFile {
  /// By digest, the images that the file has already. Their pixels are not written again.
  using Stored = std::map<std::string_view, const Picture*>;
  static Stored images_of(const Prompt& prompt);

  static void write(SealedWriter& out, const Prompt& prompt, const Stored& stored = {});
  static Prompt read(SealedReader& in, const Convention& convention, const Stored& stored = {});
};

}  // namespace polyrope::vlm
