#pragma once

#include <filesystem>
#include <vector>

#include "polyrope/vlm/sampler.h"

namespace polyrope::vlm {

/// Replaces `stop_tokens` and `sampling` by what the folder's generation_config.json says, if it has one.
void read_generation(const std::filesystem::path& folder, std::vector<TokenId>& stop_tokens,
                     Sampling& sampling);

}  // namespace polyrope::vlm
