#pragma once

#include <opencv2/core/mat.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "polyrope/sequence.h"
#include "polyrope/tokenizer.h"

namespace polyrope::vlm {

/// One input of the vision encoder: an image, a tile, or the frames of one step of a video.
struct Picture {
  std::vector<cv::Mat> frames;
  /// SHA-256 of the frames' sizes and pixels, with a suffix if patches are merged.
  std::string digest;
  Span slots;
  /// For each slot, the index of the visual token that fills it.
  std::vector<Index> tokens;
  /// If it is a tile of a larger image, its column and row there.
  cv::Point tile;
  /// For each patch, the group with which it shares a row in the vision encoder. Empty: none is merged.
  std::vector<Index> groups;

  /// The vision encoder's rows: one for each group, or else for each patch.
  Index encoder_rows(const PictureSettings& settings) const;
};

/// The tokens of an image or a video to keep, as keep() takes them. Unset: all.
using Kept = std::optional<std::vector<Index>>;

/// A model's input: token ids, their coordinates, and the images behind its placeholder tokens.
/// Copies share the pixels.
class Prompt {
 public:
  explicit Prompt(Convention convention) : sequence_(std::move(convention)) {}

  void add_tokens(std::span<const TokenId> ids);
  /// Images and frames must have their final size. Their slots take the id `placeholder`.
  void add_image(TokenId placeholder, const cv::Mat& image, const Kept& kept = {}, cv::Point tile = {});
  void add_video(TokenId placeholder, std::span<const cv::Mat> frames, double seconds_per_step,
                 const Kept& kept = {});
  /// Adds all of another prompt, placed anew from this one's cursor. No pixels are copied.
  void append(const Prompt& other);
  /// Lets neighbouring patches that look alike, as in a flat background, share a row in the vision encoder.
  /// It applies to the images and videos so far. Every token stays, but its features change a little.
  void merge_patches();

  Index tokens() const { return std::ssize(ids_); }
  const std::vector<TokenId>& ids() const { return ids_; }
  const Sequence& sequence() const { return sequence_; }
  const std::vector<Picture>& pictures() const { return images_; }
  /// The memory of their frames.
  std::size_t pixel_bytes() const;

  /// How many tokens both begin with, alike in id, coordinates and pixels.
  Index common_prefix(const Prompt& other) const;

 private:
  friend struct PromptFile;

  Span add_segment(Segment segment);
  void add_frames(TokenId placeholder, std::span<const cv::Mat> frames, const Segment& segment,
                  const Kept& kept);

  std::vector<TokenId> ids_;
  Sequence sequence_;
  std::vector<Segment> segments_;
  std::vector<Picture> images_;
};

}  // namespace polyrope::vlm
