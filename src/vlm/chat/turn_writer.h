#pragma once

#include <optional>
#include <string>
#include <vector>

#include "polyrope/vlm/prompt.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {

/// Writes the user's turn of a conversation, up to where the model's answer begins.
class TurnWriter {
 public:
  TurnWriter(const Model& model, ChatFormat format, Prompt& prompt, std::optional<Index> max_pixels,
             const std::optional<SelectOptions>& select);

  /// Opens a conversation, or closes the last answer.
  void begin(const std::optional<std::string>& system);
  void question(const std::vector<Part>& parts);

  /// The question's last picture, as given and as the tower sees it. Empty if it has none.
  cv::Size original_size;
  cv::Size resized_size;
  Index visual_tokens = 0;
  Index dropped_tokens = 0;

 private:
  void write(const std::string& text);
  void write(const cv::Mat& image, const Layout* layout = nullptr);
  void write(const Screenshot& screenshot) { write(screenshot.image, &screenshot.layout); }
  void write(const Video& video);
  void write_tiles(const cv::Mat& image, const Layout* layout);
  /// Also counts the tokens.
  Kept select(std::span<const cv::Mat> frames, const Layout* layout = nullptr);
  void end_turn();
  /// The prompt, with all the text so far in it.
  Prompt& flushed();

  const Architecture& architecture_;
  const VisualMarkup& markup_;
  PictureSettings settings_;
  std::optional<Index> max_pixels_;
  std::optional<SelectOptions> select_;
  ChatFormat format_;
  Prompt& prompt_;
  TokenWriter tokens_;
};

}  // namespace polyrope::vlm
