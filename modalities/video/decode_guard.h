#pragma once

#include <atomic>
#include <exception>
#include <thread>

#include "polyrope/video.h"

namespace polyrope {

/// Keeps one pass over a video within the limits of its options, and lets the caller abandon it. Any of the
/// pass's threads may call it.
class DecodeGuard {
 public:
  /// Returns work(a guard). What `poll` throws comes out unchanged.
  template <class Work>
  static auto over(const VideoOptions& options, const VideoClip::Poll& poll, const Work& work) {
    DecodeGuard guard(options, poll);
    try {
      return work(guard);
    } catch (const Abandoned&) {
      std::rethrow_exception(guard.cause_);
    }
  }

  /// Throws if the pass is abandoned. On the caller's thread it asks the caller.
  void poll();
  /// Makes the other threads give up.
  void abandon() { abandoned_ = true; }

  Index max_frame_pixels() const { return max_frame_pixels_; }
  /// For FFmpeg's own check, which counts a frame's padding too.
  Index max_padded_pixels() const;
  void check_frame(cv::Size size) const;
  /// Refuses at once what spend() would refuse in the end.
  void check_total(Index frames, cv::Size size) const { check_decoded(frames * size.width * size.height); }
  /// Counts frames that are about to be decoded.
  void spend(Index frames, cv::Size size) {
    check_decoded(decoded_pixels_ += frames * size.width * size.height);
  }

 private:
  /// No Error, so that no handler on the way adds a file's name.
  struct Abandoned : std::exception {};

  DecodeGuard(const VideoOptions& options, const VideoClip::Poll& poll);
  void check_decoded(Index pixels) const;

  const VideoClip::Poll& poll_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::exception_ptr cause_;
  std::atomic<bool> abandoned_ = false;
  Index max_frame_pixels_;
  std::optional<Index> max_decoded_pixels_;
  std::atomic<Index> decoded_pixels_ = 0;
};

}  // namespace polyrope
