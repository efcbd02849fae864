// One token's attention over a picture or a video, and the three places that it can come from.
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

/// A picture, a step of a video, or one of a model's views of a picture.
struct Sheet {
  std::string name;
  cv::Mat picture;
  /// The slot of the token over each cell.
  cv::Mat_<int> slots;
};

struct Attended {
  std::vector<Sheet> sheets;
  /// Of the query.
  Index slot = 0;
  /// Its text, if it has any.
  std::string token;
  /// Of the slots from 0 on, as far as the query sees. They add up to 1.
  Eigen::RowVectorXf weights;
  /// Says where the weights are from.
  std::string caption;
};

/// What the user asked to see.
struct AttentionRequest {
  ModelFlags model;
  /// A picture, or else a video.
  cv::Mat picture;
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
  Index max_tokens = 32;
  vlm::ModelOptions loading;

  // For tensors.
  std::optional<std::string> tensors;
  std::vector<Index> first_slots;
  std::optional<bool> causal;
  std::optional<std::string> grid;

  /// The query's slot by `slot` or `at`, if either is given.
  std::optional<Index> chosen_slot(const std::vector<Sheet>& sheets, Index tokens) const;
  /// Of the chosen heads, from [head, key].
  Eigen::RowVectorXf mean_of_heads(const TokenMatrix<>& weights) const;
  std::string heads_label() const;
};

/// The slots from `first` on, row by row.
cv::Mat_<int> consecutive_slots(const Grid& grid, Index first);
/// Of a file or a folder, without the folders above it.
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
