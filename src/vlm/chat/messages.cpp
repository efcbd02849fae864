#include "polyrope/vlm/messages.h"

#include <nlohmann/json.hpp>

#include "base/letter_case.h"
#include "base/mapped_file.h"
#include "base/naming_file.h"
#include "polyrope/image.h"
#include "vlm/chat/json_values.h"

namespace polyrope::vlm {
namespace {

using OrderedJson = nlohmann::ordered_json;

std::string string_at(const OrderedJson& object, const char* key) {
  require(object.is_object() && object.contains(key) && object[key].is_string(), "\"{}\" must be a string",
          key);
  return object[key];
}

/// OpenAI writes {"image_url": {"url": ...}}; transformers writes "image", "url" or "path".
std::string source_of(const OrderedJson& part, const std::string& type) {
  for (const char* key : {type.c_str(), "url", "path"}) {
    if (part.contains(key)) return part[key].is_object() ? string_at(part[key], "url") : string_at(part, key);
  }
  fail("a part of type {0} needs the key \"{0}\", with a file's path or a data: URL", type);
}

std::filesystem::path file_at(const std::string& source, const MessageOptions& options) {
  const bool is_file_url = lower_case(source.substr(0, 7)) == "file://";
  require(is_file_url || source.find("://") == std::string::npos,
          "{:.200} is not downloaded; give a file's path or a data: URL", source);
  require(options.read_files, "a message may not name a file here; give an image as a data: URL");
  return source.substr(is_file_url ? 7 : 0);
}

Part part_of(const OrderedJson& part, const MessageOptions& options) {
  const std::string type = string_at(part, "type");
  if (type == "text") return string_at(part, "text");
  const bool is_image = type == "image_url" || type == "image";
  require(is_image || type == "video_url" || type == "video",
          "a part of type {:.40} is not supported; the types are text, image_url and video_url", type);
  const std::string source = source_of(part, type);
  const bool is_data = lower_case(source.substr(0, 5)) == "data:";
  require(!is_data, "a data: URL is not supported");
  if (is_image) return read_image(file_at(source, options));
  return Video{file_at(source, options), options.video};
}

Message message_of(OrderedJson json, const MessageOptions& options) {
  Message message{.role = string_at(json, "role")};
  const OrderedJson content = std::move(json["content"]);
  json.erase("role");
  json.erase("content");
  if (content.is_string()) {
    message.content = content.get<std::string>();
  } else if (content.is_array()) {
    std::vector<Part> parts;
    for (const OrderedJson& part : content) parts.push_back(part_of(part, options));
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
  for (OrderedJson& each : list) {
    messages.push_back(naming_file(fmt::format("message {}", messages.size() + 1),
                                   [&] { return message_of(std::move(each), options); }));
  }
  return messages;
}

std::vector<Message> read_messages(const std::filesystem::path& file, const VideoOptions& video) {
  const MappedFile mapped(file);
  return naming_file(file,
                     [&] { return parse_messages(mapped.text(), {.read_files = true, .video = video}); });
}

TemplateSource TemplateSource::read(const std::filesystem::path& file) {
  return {.jinja = std::string(MappedFile(file).text()), .name = file.string()};
}

}  // namespace polyrope::vlm
