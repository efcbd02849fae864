#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

namespace polyrope::vlm {

inline constexpr const char* kSingleShard = "model.safetensors";
inline constexpr const char* kShardIndex = "model.safetensors.index.json";

/// Whether `name` is safe as one part of a path or a URL.
bool is_plain_name(std::string_view name);

/// The files that hold a checkpoint's tensors, whether or not they are there.
std::set<std::string> shard_names(const std::filesystem::path& folder);

}  // namespace polyrope::vlm
