#include "polyrope/vlm/prompt.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/require.h"
#include "polyrope/patches.h"
#include "vlm/hub/digest.h"
#include "vlm/layers/patch_groups.h"

namespace polyrope::vlm {
namespace {

/// Copies the pixels, which the caller may draw on later.
Picture copy_frames(std::span<const cv::Mat> frames) {
  Picture image;
  Digest digest;
  for (const cv::Mat& frame : frames) {
    const cv::Mat& own = image.frames.emplace_back(to_bgr(frame).clone());
    digest.add(fmt::format("{}x{} ", own.cols, own.rows));
    digest.add({own.ptr<char>(), own.total() * own.elemSize()});
  }
  image.digest = digest.finish();
  return image;
}

}  // namespace

Index Picture::encoder_rows(const PictureSettings& settings) const {
  return groups.empty() ? (frames[0].size() / settings.patch).area() : std::ranges::max(groups) + 1;
}

void Prompt::add_tokens(std::span<const TokenId> ids) {
  if (ids.empty()) return;
  add_segment(text(std::ssize(ids)));
  ids_.insert(ids_.end(), ids.begin(), ids.end());
}

void Prompt::add_image(TokenId placeholder, const cv::Mat& image, const Kept& kept, cv::Point tile) {
  const std::size_t earlier = images_.size();
  add_frames(placeholder, {&image, 1},
             polyrope::image(grid_of(image.size(), sequence_.convention().pictures)), kept);
  if (images_.size() > earlier) images_.back().tile = tile;
}

void Prompt::add_video(TokenId placeholder, std::span<const cv::Mat> frames, double seconds_per_step,
                       const Kept& kept) {
  require(!frames.empty(), "a video needs at least one frame");
  const Grid grid = grid_of(frames[0].size(), sequence_.convention().pictures, std::ssize(frames));
  add_frames(placeholder, frames, video(grid, seconds_per_step), kept);
}

void Prompt::add_frames(TokenId placeholder, std::span<const cv::Mat> frames, const Segment& segment,
                        const Kept& kept) {
  for (const cv::Mat& frame : frames) {
    require(frame.size() == frames[0].size(), "a frame is {}x{}, but the first is {}x{}", frame.cols,
            frame.rows, frames[0].cols, frames[0].rows);
  }
  const PictureSettings& settings = sequence_.convention().pictures;
  const Index each = grid_of(frames[0].size(), settings).tokens();
  std::vector<Index> all(kept ? 0 : grid_of(frames[0].size(), settings, std::ssize(frames)).tokens());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<Index>& chosen = kept ? *kept : all;

  std::vector<Picture> steps;
  for (Index first = 0, taken = 0; !frames.empty(); first += each) {
    const std::size_t count = std::min<std::size_t>(settings.temporal_patch, frames.size());
    std::vector<Index> own;
    for (; taken < std::ssize(chosen) && chosen[taken] < first + each; ++taken)
      own.push_back(chosen[taken] - first);
    // A step that keeps nothing is never encoded.
    if (!own.empty()) {
      Picture& step = steps.emplace_back(copy_frames(frames.first(count)));
      step.slots = {tokens() + taken - std::ssize(own), tokens() + taken};
      step.tokens = std::move(own);
    }
    frames = frames.subspan(count);
  }
  ids_.resize(add_segment(kept ? keep(segment, *kept) : segment).end, placeholder);
  images_.insert(images_.end(), steps.begin(), steps.end());
}

Span Prompt::add_segment(Segment segment) {
  const Span slots = sequence_.add(segment);
  segments_.push_back(std::move(segment));
  return slots;
}

void Prompt::append(const Prompt& other) {
  if (&other == this) return append(Prompt(other));
  require(other.sequence_.fingerprint() == sequence_.fingerprint(),
          "the two prompts have different conventions");
  const Index offset = tokens();
  for (const Segment& segment : other.segments_) add_segment(segment);
  ids_.insert(ids_.end(), other.ids_.begin(), other.ids_.end());
  for (Picture image : other.images_) {
    image.slots = moved(image.slots, offset);
    images_.push_back(std::move(image));
  }
}

void Prompt::merge_patches() {
  for (Picture& image : images_) {
    if (!image.groups.empty()) continue;
    std::vector<Index> groups = group_patches(image.frames, sequence_.convention().pictures);
    if (groups.back() + 1 == std::ssize(groups)) continue;  // no two are alike
    image.groups = std::move(groups);
    image.digest += "-merged";
  }
}

std::size_t Prompt::pixel_bytes() const {
  std::size_t bytes = 0;
  for (const Picture& image : images_) {
    for (const cv::Mat& frame : image.frames) bytes += frame.total() * frame.elemSize();
  }
  return bytes;
}

Index Prompt::common_prefix(const Prompt& other) const {
  if (sequence_.fingerprint() != other.sequence_.fingerprint()) return 0;
  const CoordinatesView mine = sequence_.coordinates(), theirs = other.sequence_.coordinates();
  Index common = 0;
  while (common < std::min(tokens(), other.tokens()) && ids_[common] == other.ids_[common] &&
         mine.row(common) == theirs.row(common)) {
    ++common;
  }
  const auto [my_image, their_image] =
      std::mismatch(images_.begin(), images_.end(), other.images_.begin(), other.images_.end(),
                    [](const Picture& a, const Picture& b) {
                      return a.slots == b.slots && a.digest == b.digest && a.tokens == b.tokens;
                    });
  if (my_image != images_.end()) common = std::min(common, my_image->slots.begin);
  if (their_image != other.images_.end()) common = std::min(common, their_image->slots.begin);
  return common;
}

}  // namespace polyrope::vlm
