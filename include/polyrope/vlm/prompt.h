#pragma once

#include <opencv2/core/mat.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "polyrope/sequence.h"
#include "polyrope/tokenizer.h"

namespace polyrope::vlm {

/// What the tower encodes at once: a picture, a tile, or the frames of one step of a video.
struct Picture {
  std::vector<cv::Mat> frames;
  /// SHA-256 of the frames' sizes and pixels.
  std::string digest;
  Span slots;
  /// For each slot, which of the picture's tokens is there.
  std::vector<Index> tokens;
  /// If it is a tile of a larger picture, its column and row there.
  cv::Point tile;
};

/// The tokens of a picture or a video to keep, as keep() takes them. Unset: all.
using Kept = std::optional<std::vector<Index>>;

/// A model's input: token ids, their coordinates, and the pictures that stand in for some of them.
/// Copies share the pixels.
class Prompt {
 public:
  explicit Prompt(Convention convention) : sequence_(std::move(convention)) {}

  void add_tokens(std::span<const TokenId> ids);
  /// Pictures and frames have their final size already. Their slots take the id `placeholder`.
  void add_image(TokenId placeholder, const cv::Mat& image, const Kept& kept = {}, cv::Point tile = {});
  void add_video(TokenId placeholder, std::span<const cv::Mat> frames, double seconds_per_step,
                 const Kept& kept = {});
  /// Adds all of another prompt, placed anew from this one's cursor. No pixels are copied.
  void append(const Prompt& other);

  Index tokens() const { return std::ssize(ids_); }
  const std::vector<TokenId>& ids() const { return ids_; }
  const Sequence& sequence() const { return sequence_; }
  const std::vector<Picture>& pictures() const { return pictures_; }

  /// How many tokens both begin with, alike in id, coordinates and pixels.
  Index common_prefix(const Prompt& other) const;

 private:
  Span add_segment(Segment segment);
  void add_frames(TokenId placeholder, std::span<const cv::Mat> frames, const Segment& segment,
                  const Kept& kept);

  std::vector<TokenId> ids_;
  Sequence sequence_;
  std::vector<Segment> segments_;
  std::vector<Picture> pictures_;
};

}  // namespace polyrope::vlm
