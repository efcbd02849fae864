#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "polyrope/image.h"
#include "polyrope/vlm/answer.h"

namespace polyrope::vlm {

/// One turn of a conversation.
struct Message {
  /// "system", "user", "assistant", or any other that the chat template knows.
  std::string role;
  /// The template gets a string as a string, and parts as a list.
  std::variant<std::monostate, std::string, std::vector<Part>> content;
  /// Further keys for the template, such as reasoning_content, as a JSON object. Empty: there are none.
  std::string fields;
};

/// Given each file that a message names, before it is read. It may throw to refuse the file.
using FileCheck = std::function<void(const std::filesystem::path&)>;

struct MessageOptions {
  /// Whether a message may name a local image or video. Leave it off for messages from other people.
  bool read_files = false;
  /// A part's own fps, max_pixels and max_frames come before these. The videos in data: URLs share one
  /// `total_tokens` and one `max_decoded_pixels`, which is 1,000 times `max_pixels` unless it is set.
  VideoOptions video;
  FileCheck on_file;
  /// Bounds the pixels of all images together, and those of each frame of a video as it is stored.
  Index max_pixels = ReadImageOptions{}.max_pixels;
};

/// Reads a JSON list of messages in OpenAI's or transformers' form, and decodes its images. Nothing is
/// downloaded.
std::vector<Message> parse_messages(std::string_view json, const MessageOptions& options = {});
/// The same from a file or a pipe, whose messages may name other files.
std::vector<Message> read_messages(const std::filesystem::path& file, const VideoOptions& video = {},
                                   const FileCheck& on_file = {});

/// The text of a Jinja chat template.
struct TemplateSource {
  std::string jinja;
  /// What error messages call it.
  std::string name = "the chat template";

  /// Reads a Jinja file, or the default template of a chat_template.json or a tokenizer_config.json.
  static TemplateSource read(const std::filesystem::path& file);
};

}  // namespace polyrope::vlm
