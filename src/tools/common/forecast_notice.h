#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string>
#include <string_view>

#include "polyrope/vlm/session.h"

namespace polyrope::cli {

inline std::string rough_duration(double seconds) {
  if (seconds < 1.5) return "a second";
  if (seconds < 90) return fmt::format("{:.0f} seconds", seconds);
  if (seconds < 90 * 60) return fmt::format("{:.0f} minutes", seconds / 60);
  return fmt::format("{:.1f} hours", seconds / 3600);
}

/// If the work is long, says so on standard error. `remedy` names the flags that shorten it, or is empty.
inline void announce(const vlm::Forecast& forecast, std::string_view remedy) {
  if (!forecast.seconds) return;
  const std::string visual =
      forecast.visual_tokens > 0 ? fmt::format(" ({} visual)", forecast.visual_tokens) : "";
  fmt::print(stderr, "{} tokens to read{}, which will take about {}{}{}\n", forecast.tokens, visual,
             rough_duration(*forecast.seconds), remedy.empty() ? "" : "; to shorten that, ", remedy);
}

inline constexpr std::string_view kImageRemedy = "lower --max-pixels";
/// For a program that has no --video-tokens.
inline constexpr std::string_view kFramesRemedy = "lower --max-pixels, --fps or --max-frames";
inline constexpr std::string_view kVideoRemedy = "lower --video-tokens, --max-pixels, --fps or --max-frames";

}  // namespace polyrope::cli
