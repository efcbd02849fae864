// One token's attention over an image or a video, and the three places that it can come from.
#pragma once

#include <opencv2/core/mat.hpp>
#include <optional>
#include <string>
#include <vector>

#include "polyrope/video.h"
#include "polyrope/view.h"
#include "polyrope/vlm/model.h"
#include "tools/common/model_flags.h"

namespace polyrope::cli {

/// One panel of the figure: an image, a step of a video, or the tiles or the overview of a tiled image.
struct Panel {
  std::string name;
  cv::Mat image;
  /// The slot of the token over each cell.
  cv::Mat_<int> slots;
};

struct Attended {
  std::vector<Panel> panels;
  /// The slot of the query token.
  Index slot = 0;
  /// The query token's text, if it has any.
  std::string token;
  /// The attention weight of each key that the query sees, from slot 0 on. They add up to 1.
  Eigen::RowVectorXf weights;
  /// Says where the weights are from.
  std::string caption;
  /// What flags did to the model's convention.
  std::vector<std::string> changes;
};

/// What the user asked to see.
struct AttentionRequest {
  ModelFlags model;
  /// An image, or else a video.
  cv::Mat image;
  std::optional<std::string> video;
  VideoOptions sampling{.max_frames = 12};
  std::optional<Index> max_pixels;
  std::vector<Index> heads;

  // The query: at most one of these.
  std::optional<Index> slot;
  std::optional<std::string> word;
  std::vector<double> at;

  // For a checkpoint.
  std::optional<std::string> prompt;
  std::optional<std::string> convention;
  Index max_tokens = 32;
  vlm::ModelOptions loading;

  // For tensors.
  std::optional<std::string> tensors;
  std::vector<Index> first_slots;
  std::optional<bool> causal;
  std::optional<std::string> grid;

  /// The query's slot by `slot` or `at`, if either is given.
  std::optional<Index> chosen_slot(const std::vector<Panel>& panels, Index tokens) const;
  /// Averages `weights`, which is [head, key], over the chosen heads.
  Eigen::RowVectorXf mean_of_heads(const TokenMatrix<>& weights) const;
  std::string heads_label() const;
};

/// The slots from `first` on, row by row.
cv::Mat_<int> consecutive_slots(const Grid& grid, Index first);
/// The last component of a path, even if it ends in a slash.
std::string last_name(const std::filesystem::path& path);
/// What a step of a video is called, from 0.
std::string step_name(const VideoClip& clip, Index step);

/// From seeded projections of the pixels, as in the demo.
Attended attend_seeded(const AttentionRequest& request);
/// From the queries and keys in a safetensors file.
Attended attend_tensors(const AttentionRequest& request);
/// From a checkpoint that answers a question.
Attended attend_checkpoint(const AttentionRequest& request);

}  // namespace polyrope::cli
