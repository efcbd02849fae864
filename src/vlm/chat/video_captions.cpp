#include "vlm/chat/video_captions.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace polyrope::vlm {
namespace {

/// In British English, as num2words spells it: "one thousand, two hundred and thirty-four".
std::string in_words(Index number) {
  static constexpr const char* kUnderTwenty[] = {"zero",    "one",     "two",       "three",    "four",
                                                 "five",    "six",     "seven",     "eight",    "nine",
                                                 "ten",     "eleven",  "twelve",    "thirteen", "fourteen",
                                                 "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"};
  static constexpr const char* kTens[] = {"twenty", "thirty",  "forty",  "fifty",
                                          "sixty",  "seventy", "eighty", "ninety"};
  static constexpr std::pair<Index, const char*> kScales[] = {
      {1'000'000, "million"}, {1000, "thousand"}, {100, "hundred"}};
  for (const auto& [scale, name] : kScales) {
    if (number < scale) continue;
    const std::string whole = in_words(number / scale) + " " + name;
    const Index rest = number % scale;
    return rest == 0 ? whole : whole + (rest < 100 ? " and " : ", ") + in_words(rest);
  }
  if (number < 20) return kUnderTwenty[number];
  return kTens[number / 10 - 2] + (number % 10 == 0 ? "" : "-" + in_words(number % 10));
}

/// As Python prints a timedelta of whole seconds: "0:01:05", or "2 days, 0:01:05".
std::string as_timedelta(double seconds) {
  constexpr Index kDay = 24 * 3600;
  const double days = std::floor(seconds / kDay);
  const auto rest = static_cast<Index>(std::fmod(seconds, kDay));
  const std::string clock = fmt::format("{}:{:02}:{:02}", rest / 3600, rest / 60 % 60, rest % 60);
  return days == 0 ? clock : fmt::format("{:.0f} day{}, {}", days, days == 1 ? "" : "s", clock);
}

}  // namespace

std::string video_introduction(Index frames, double seconds) {
  return fmt::format("You are provided the following series of {} frames from a {} [H:MM:SS] video.\n",
                     in_words(frames), as_timedelta(seconds));
}

std::string frame_caption(double seconds) {
  return fmt::format("\nFrame from {:02.0f}:{:02.0f}:", std::floor(seconds / 60),
                     std::floor(std::fmod(seconds, 60)));
}

}  // namespace polyrope::vlm
