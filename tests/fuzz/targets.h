#pragma once

#include <ostream>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace polyrope::fuzz {

/// One parser, and what is usually done with its result.
struct Target {
  std::string_view name;
  /// Returns or throws Error. Anything else is a finding.
  void (*read)(std::string_view input);
  /// Inputs that it accepts, made from tests/data.
  std::vector<std::string> (*seeds)();
};

inline std::ostream& operator<<(std::ostream& out, const Target& target) { return out << target.name; }

std::vector<Target> targets();

/// Whether the target takes the input. It swallows Error alone.
bool accepts(const Target& target, std::string_view input);

/// Puts a value that lies at an edge in the place of a number, in text or in binary. Changing single bytes
/// seldom makes those.
std::string with_an_edge_value(std::string input, std::minstd_rand& random);

namespace seeds {
std::vector<std::string> safetensors();
std::vector<std::string> caches();
std::vector<std::string> chats();
std::vector<std::string> conventions();
std::vector<std::string> tokenizers();
std::vector<std::string> layouts();
std::vector<std::string> segments();
std::vector<std::string> checkpoints();
std::vector<std::string> templates();
std::vector<std::string> images();
std::vector<std::string> videos();
}  // namespace seeds

/// Where an input holds several files, zero bytes part them.
inline constexpr char kNextPart = '\0';
inline constexpr const char* kSettingsFiles[] = {
    "config.json",           "preprocessor_config.json", "video_preprocessor_config.json",
    "processor_config.json", "tokenizer_config.json",    "generation_config.json"};
inline constexpr const char* kTinyModels[] = {"qwen3_vl", "qwen2_5_vl", "qwen2_vl",
                                              "idefics3", "llama",      "qwen3"};
inline constexpr std::string_view kCacheSignature = "POLYROPE KVCACHE";
inline constexpr std::string_view kChatSignature = "POLYROPE CHAT";

}  // namespace polyrope::fuzz
