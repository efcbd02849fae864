#include "polyrope/vlm/messages.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/json_file.h"
#include "base/letter_case.h"
#include "polyrope/image.h"
#include "vlm/chat/json_values.h"
#include "vlm/chat/text_file.h"
#include "vlm/chat/turn.h"
#include "vlm/chat/urls.h"

namespace polyrope::vlm {
namespace {

using OrderedJson = nlohmann::ordered_json;

// Limits on videos in data: URLs, where a few bytes can stand for hours.
constexpr Index kMaxDataVideos = 16;
constexpr Index kMaxDataVideoFrames = 768;
constexpr Index kDecodedPixelsPerImagePixel = 1000;

std::string string_at(const OrderedJson& object, const char* key) {
  require(object.is_object() && object.contains(key) && object[key].is_string(), "\"{}\" must be a string",
          key);
  return object[key];
}

/// Templates compare roles exactly, and would skip "User". A role that is not OpenAI's stays as it is.
std::string standard_role(const std::string& role) {
  std::string word = lower_case(role);
  std::erase_if(word, [](char c) { return c == ' ' || c == '\t'; });
  return is_standard_role(word) ? word : role;
}

/// OpenAI writes {"image_url": {"url": ...}}; transformers writes "image", "url" or "path".
std::string source_of(const OrderedJson& part, const std::string& type) {
  for (const char* key : {type.c_str(), "url", "path"}) {
    if (part.contains(key)) return part[key].is_object() ? string_at(part[key], "url") : string_at(part, key);
  }
  fail("a part of type {0} needs the key \"{0}\", with a file's path or a data: URL", type);
}

std::filesystem::path file_at(const std::string& url, const MessageOptions& options) {
  require(options.read_files,
          "a message may not name a file or an address here; give an image or a video as a data: URL");
  std::filesystem::path file = file_of_url(url);
  if (options.on_file) options.on_file(file);
  return file;
}

/// Follows the settings of an image or a video part, and refuses any that would go unread. Only a video has
/// options to put them in.
void read_settings(const OrderedJson& part, const std::string& type, VideoOptions* video = nullptr) {
  constexpr std::string_view kNoSettings[] = {"type", "url", "path", "detail", "uuid", "cache_control"};
  for (const auto& [key, value] : part.items()) {
    if (!type.empty() && key == type && value.is_object()) read_settings(value, "", video);
    if (key == type || value.is_null() || std::ranges::contains(kNoSettings, key)) continue;
    require(video != nullptr, "\"{:.40}\" in an image part is not supported; --max-pixels sizes all images",
            key);
    require(key == "fps" || key == "max_pixels" || key == "max_frames",
            "\"{:.40}\" in a video part is not supported; the settings are fps, max_pixels and max_frames",
            key);
    require(
        value.is_number() && value > 0 && value <= INT32_MAX && (key == "fps" || value == value.get<Index>()),
        "\"{}\" must be a {}number from above 0 to {}", key, key == "fps" ? "" : "whole ", INT32_MAX);
    if (key == "fps") {
      video->fps = value.get<double>();
    } else {
      (key == "max_pixels" ? video->max_pixels : video->max_frames) = value.get<Index>();
    }
  }
}

Video video_of(const OrderedJson& part, const std::string& type, const MessageOptions& options) {
  const std::string url = source_of(part, type);
  Video video{.options = options.video};
  read_settings(part, type, &video.options);
  video.options.max_source_pixels =
      std::min(options.video.max_source_pixels.value_or(options.max_pixels), options.max_pixels);
  if (!is_data_url(url)) {
    video.source = file_at(url, options);
    return video;
  }
  const Index most = std::max(kMaxDataVideoFrames, options.video.max_frames.value_or(0));
  require(video.options.max_frames.value_or(0) <= most,
          "\"max_frames\" is past the limit of {} for a data: URL", most);
  video.bytes = std::make_shared<const std::string>(bytes_of_data_url(url));
  return video;
}

/// One for each page of a file. `used` counts the pixels of the messages' images so far.
std::vector<cv::Mat> images_at(const std::string& url, const MessageOptions& options, Index& used) {
  const ReadImageOptions left{.max_pixels = options.max_pixels - used};
  const auto read = [&] {
    return is_data_url(url) ? std::vector{decode_image(bytes_of_data_url(url), left)}
                            : read_images(file_at(url, options), left);
  };
  try {
    std::vector<cv::Mat> pages = read();
    for (const cv::Mat& page : pages) used += static_cast<Index>(page.total());
    return pages;
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    if (used == 0 || !cause.contains(fmt::format("limit of {}", left.max_pixels))) throw;
    fail("{}, which is what the images before it leave of {}", cause, options.max_pixels);
  }
}

/// Gives the videos in data: URLs equal shares of what one alone may take.
void share_video_limits(std::vector<Message>& messages, const MessageOptions& options) {
  std::vector<VideoOptions*> videos;
  for (Message& message : messages) {
    auto* parts = std::get_if<std::vector<Part>>(&message.content);
    if (parts == nullptr) continue;
    for (Part& part : *parts) {
      if (auto* video = std::get_if<Video>(&part); video != nullptr && video->bytes)
        videos.push_back(&video->options);
    }
  }
  const Index count = std::ssize(videos);
  require(count <= kMaxDataVideos, "there are {} videos in data: URLs, past the limit of {}", count,
          kMaxDataVideos);
  const Index decoded = kDecodedPixelsPerImagePixel * std::min<Index>(options.max_pixels, INT32_MAX);
  for (VideoOptions* video : videos) {
    video->total_tokens =
        std::max<Index>(video->total_tokens.value_or(VideoOptions::kDefaultTotalTokens) / count, 1);
    video->max_decoded_pixels = std::max<Index>(video->max_decoded_pixels.value_or(decoded) / count, 1);
  }
}

void append_part(const OrderedJson& part, const MessageOptions& options, Index& pixels,
                 std::vector<Part>& parts) {
  const std::string type = string_at(part, "type");
  if (type == "text") {
    parts.emplace_back(string_at(part, "text"));
  } else if (type == "video_url" || type == "video") {
    parts.emplace_back(video_of(part, type, options));
  } else {
    require(type == "image_url" || type == "image",
            "a part of type {:.40} is not supported; the types are text, image_url and video_url", type);
    const std::string url = source_of(part, type);
    read_settings(part, type);
    const std::vector<cv::Mat> pages = images_at(url, options, pixels);
    parts.insert(parts.end(), pages.begin(), pages.end());
  }
}

Message message_of(OrderedJson json, const MessageOptions& options, Index& pixels) {
  require(json.is_object() && json.contains("role"), R"(a message must be an object with the key "role")");
  Message message{.role = standard_role(string_at(json, "role"))};
  const OrderedJson content = std::move(json["content"]);
  json.erase("role");
  json.erase("content");
  if (content.is_string()) {
    message.content = content.get<std::string>();
  } else if (content.is_array()) {
    std::vector<Part> parts;
    for (const OrderedJson& part : content) append_part(part, options, pixels, parts);
    message.content = std::move(parts);
  } else {
    // An assistant's turn may hold only tool calls or reasoning.
    require(content.is_null() && message.role == "assistant" && !json.empty(),
            "\"content\" must be a string or a list of parts");
  }
  if (!json.empty()) message.fields = json.dump();
  return message;
}

}  // namespace

std::vector<Message> parse_messages(std::string_view json, const MessageOptions& options) {
  OrderedJson list = parse_ordered_json(json);
  require(list.is_array() && !list.empty(),
          R"(expected a list of messages, such as [{{"role": "user", "content": "Hi"}}])");
  std::vector<Message> messages;
  Index pixels = 0;
  for (OrderedJson& each : list) {
    messages.push_back(naming_file(fmt::format("message {}", messages.size() + 1),
                                   [&] { return message_of(std::move(each), options, pixels); }));
  }
  share_video_limits(messages, options);
  return messages;
}

std::vector<Message> read_messages(const std::filesystem::path& file, const VideoOptions& video,
                                   const FileCheck& on_file) {
  const std::string text = read_text_file(file, kMaxTokenizerBytes);
  return naming_file(
      file, [&] { return parse_messages(text, {.read_files = true, .video = video, .on_file = on_file}); });
}

}  // namespace polyrope::vlm
