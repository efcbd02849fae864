#pragma once

#include <string_view>

namespace polyrope {

/// In ScoreRule::unsupported, this asks for AttendOptions::sinks. Convention files store the text.
inline constexpr std::string_view kLearnedSinks = "gpt_oss's learned attention sinks";

}  // namespace polyrope
