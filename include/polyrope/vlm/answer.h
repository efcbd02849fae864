#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <opencv2/core/mat.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "polyrope/error.h"
#include "polyrope/selection.h"
#include "polyrope/video.h"
#include "polyrope/vlm/marks.h"
#include "polyrope/vlm/progress.h"
#include "polyrope/vlm/prompt.h"
#include "polyrope/vlm/sampler.h"

namespace polyrope::vlm {

/// A video file, a folder of frames, or a file's bytes.
struct Video {
  std::filesystem::path source;
  VideoOptions options;
  /// If set, these are read in place of `source`.
  std::shared_ptr<const std::string> bytes;
};

/// An image with its elements. They give Answer::element, and change what the model reads only under
/// AnswerOptions::offer or AnswerOptions::select.
struct Screenshot {
  cv::Mat image;
  Layout layout;
};

/// A piece of a question: UTF-8 text, an image that to_bgr() takes, a video or a screenshot.
using Part = std::variant<std::string, cv::Mat, Video, Screenshot>;

/// What the model is told of a Screenshot's elements: see set_of_marks.h.
enum class Offer {
  kNothing,
  kList,   ///< their text follows the image, with a number for each that takes clicks
  kMarks,  ///< the same, and the numbers are drawn on the image
};

struct AnswerOptions {
  Index max_tokens = 512;
  Sampling sampling;
  /// The area that each image is resized to at most, in place of the checkpoint's own limit.
  std::optional<Index> max_pixels;
  /// Shortens the vision encoder's work on screens and documents, as Prompt::merge_patches() does. A video's
  /// frames that look alike are merged too.
  bool merge_patches = false;
  /// With `keep`, gives the language model only that share of each image's and video's tokens, at their own
  /// positions, which loses right answers. Without `keep`, it stands for `merge_patches`.
  std::optional<SelectOptions> select;
  Offer offer = Offer::kNothing;
  /// Given the answer as it grows, in whole characters.
  std::function<void(std::string_view)> on_text;
  Progress progress;
  /// Given the whole prompt before the model reads it, with as much of Answer::warning as is known.
  std::function<void(const Prompt&, std::string_view warning)> on_prompt;
  /// Asked after each token. True ends the answer there, as max_tokens would.
  std::function<bool()> should_stop;
  /// Variables for the chat template, as a JSON object: R"({"enable_thinking": false})".
  std::string template_variables;
  /// The answer ends before the first of these that it spells. Neither `on_text` nor the text gets it.
  std::vector<std::string> stop;
  /// Asked on the caller's thread several times a second, also while an image is encoded. True abandons the
  /// work, and the call throws Cancelled.
  std::function<bool()> cancelled;
};

class Cancelled : public Error {
 public:
  Cancelled() : Error("the request was cancelled") {}
};

struct Answer {
  std::string text;
  /// The generated tokens, a stop token included, and the natural log of the model's probability of each.
  std::vector<TokenId> ids;
  std::vector<double> logprobs;
  /// False if max_tokens or should_stop cut it short.
  bool finished = false;
  /// The one of AnswerOptions::stop that ended it, if any. `ids` go on to its last character.
  std::string stop_string;
  /// Its boxes and points, on the conversation's latest image.
  std::vector<Mark> marks;
  /// If that image is a Screenshot: what takes a click at the first of `marks`, or else the element that the
  /// answer names, as element_named() finds it. Its text is its whole label.
  std::optional<LayoutElement> element;
  /// Not empty if there is reason to doubt the answer, as when the conversation is past the trained length.
  std::string warning;

  /// The whole conversation before the answer.
  std::vector<TokenId> prompt_ids;
  /// How many of those were in the cache already, and how many images, tiles and video steps were encoded.
  Index reused_tokens = 0;
  Index encoded_pictures = 0;
  /// The tokens of the question's images and videos, and how many of them selection dropped.
  Index visual_tokens = 0;
  Index dropped_tokens = 0;
  /// Their patches, and the rows that these take in the vision encoder: fewer if some are merged.
  Index patches = 0;
  Index encoder_rows = 0;
  /// An estimate: the dropped tokens, at the pace at which the language model read the others.
  double seconds_saved = 0;
  /// From the question, preparing its images included.
  double seconds_to_first_token = 0;
  /// After the first token; 0 if that was the only one.
  double tokens_per_second = 0;
};

}  // namespace polyrope::vlm
