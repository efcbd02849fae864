#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// The URLs by which a message names an image or a video.

namespace polyrope::vlm {

bool is_data_url(std::string_view url);
/// The bytes of "data:image/png;base64,...". The media type is not read, since decoders go by the bytes.
std::string bytes_of_data_url(std::string_view url);

/// The file of a path or a file:// URL. Any other scheme is refused.
std::filesystem::path file_of_url(const std::string& url);

}  // namespace polyrope::vlm
