#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <semaphore>

#include "polyrope/vlm/prompt.h"

namespace polyrope::cli {

/// Bounds the pixels that all requests hold together. A few bytes can decode or be resized to megabytes, so
/// the limits on each request, times the queue, would be far too many.
class ImageMemory {
 public:
  /// Gives back what it stands for when it is destroyed.
  using Lease = std::shared_ptr<void>;

  explicit ImageMemory(std::size_t budget) : budget_(budget) {}

  /// Waits until this is one of the few requests that decode and resize. Throws vlm::Cancelled.
  Lease turn_to_decode(const std::function<bool()>& cancelled);
  /// For a prompt's resized pixels. Throws HttpError if those of other requests leave too little.
  Lease hold(const vlm::Prompt& prompt);

 private:
  std::size_t budget_;
  std::atomic<std::size_t> held_ = 0;
  std::counting_semaphore<> turns_{4};
};

}  // namespace polyrope::cli
