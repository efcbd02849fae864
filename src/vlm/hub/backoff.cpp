#include "vlm/hub/backoff.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <thread>

namespace polyrope::vlm {
namespace {

constexpr int kMaxRetries = 5;
constexpr int kMaxDoublings = 3;
/// Twice the window of the hub's rate limits. Past this, the user is better told than kept waiting.
constexpr std::chrono::minutes kLongestWait{10};

}  // namespace

std::chrono::seconds requested_wait(const HttpResponse& response) {
  Index seconds = response.number("retry-after");
  // RateLimit: "resolvers";r=0;t=55 says that no request remains for 55 seconds.
  constexpr std::string_view kUsedUp = ";r=0;t=";
  std::string limit = response.header("ratelimit");
  std::erase(limit, ' ');
  if (const std::size_t at = limit.find(kUsedUp); response.status == 429 && at != std::string::npos) {
    std::from_chars(limit.data() + at + kUsedUp.size(), limit.data() + limit.size(), seconds);
    seconds += seconds < std::chrono::seconds(kLongestWait).count() ? 1 : 0;  // the hub rounds down
  }
  return std::chrono::seconds(std::max<Index>(seconds, 0));
}

bool Backoff::wait_after(const HttpResponse& response, std::string_view file) {
  const std::chrono::seconds requested = requested_wait(response);
  if (!response.is_transient() || retries_ == kMaxRetries || requested > kLongestWait) return false;
  const auto wait = std::max<std::chrono::duration<double>>(
      requested, hub_.retry_wait * (1 << std::min(retries_, kMaxDoublings)));
  ++retries_;
  if (hub_.on_warning) {
    hub_.on_warning(fmt::format("{}: {}; retry {} of {} in {:g} s", file, response.failure(), retries_,
                                kMaxRetries, wait.count()));
  }
  std::this_thread::sleep_for(wait);
  return true;
}

}  // namespace polyrope::vlm
