#include "vlm/chat/urls.h"

#include <curl/curl.h>
#include <openssl/evp.h>

#include <algorithm>
#include <memory>

#include "base/letter_case.h"
#include "base/require.h"

namespace polyrope::vlm {
namespace {

std::string percent_decoded(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> decoded(
      curl_easy_unescape(nullptr, text.c_str(), 0, nullptr), curl_free);
  if (!decoded) throw std::bad_alloc();
  return decoded.get();
}

}  // namespace

bool is_data_url(std::string_view url) { return lower_case(url.substr(0, 5)) == "data:"; }

std::string bytes_of_data_url(std::string_view url) {
  const std::size_t comma = url.find(',');
  require(comma != std::string_view::npos && lower_case(url.substr(0, comma)).ends_with("base64"),
          "a data: URL must begin like data:image/png;base64,");
  // Encoders differ in line breaks, in padding and in the last two digits of their alphabet.
  std::string digits(url.substr(comma + 1));
  std::erase_if(digits, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
  digits.erase(digits.find_last_not_of('=') + 1);
  std::ranges::replace(digits, '-', '+');
  std::ranges::replace(digits, '_', '/');
  const std::size_t size = digits.size() * 3 / 4;
  const bool padded_inside = digits.contains('=');
  digits.resize((digits.size() + 3) / 4 * 4, '=');

  std::string bytes(digits.size(), '\0');
  const int decoded =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(digits.data()), static_cast<int>(digits.size()));
  require(decoded >= 0 && !padded_inside, "the data: URL is not valid base64");
  bytes.resize(size);
  return bytes;
}

std::filesystem::path file_of_url(const std::string& url) {
  constexpr std::string_view kScheme = "file://";
  if (lower_case(url.substr(0, kScheme.size())) != kScheme) {
    require(!url.contains("://"), "{:.200} is not downloaded; give a file's path or a data: URL", url);
    return url;
  }
  // Qwen's examples put a plain path after the scheme, and Python's as_uri() escapes it.
  const std::string path = url.substr(kScheme.size());
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable) ? path : percent_decoded(path);
}

}  // namespace polyrope::vlm
