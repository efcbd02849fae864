#pragma once

#include <chrono>
#include <string_view>

#include "polyrope/vlm/hub.h"
#include "vlm/hub/http.h"

namespace polyrope::vlm {

/// Exponential backoff for one request, on huggingface_hub's schedule: 1, 2, 4, 8 and 8 times the first wait.
class Backoff {
 public:
  explicit Backoff(const Hub& hub) : hub_(hub) {}

  /// Waits, and returns true, if the request for `file` is worth another try. A server may ask for a longer
  /// wait with Retry-After or RateLimit.
  bool wait_after(const HttpResponse& response, std::string_view file);
  /// Starts the schedule again, since a download has come further.
  void reset() { retries_ = 0; }

 private:
  const Hub& hub_;
  int retries_ = 0;
};

/// How long the server asks its clients to stay away, or 0.
std::chrono::seconds requested_wait(const HttpResponse& response);

}  // namespace polyrope::vlm
