#include "tools/vlm/batch_line.h"

#include <utility>

#include "base/require.h"
#include "tools/vlm/line_reader.h"
#include "vlm/chat/json_values.h"

namespace polyrope::cli {
namespace {

/// Takes the fields of the short form out of `request`: its media in their order, and then its prompt.
Json take_parts(Json& request) {
  Json parts = Json::array();
  for (const auto& [key, value] : request.items()) {
    if ((key != "image" && key != "images" && key != "video") || value.is_null()) continue;
    const Json given = std::exchange(value, nullptr);
    for (const Json& url : given.is_array() ? given : Json::array({given})) {
      require(url.is_string(), "\"{}\" must be a path or a data: URL, or a list of them", key);
      parts.push_back({{"type", key == "video" ? "video" : "image"}, {"url", url}});
    }
  }
  if (const Json prompt = std::exchange(request["prompt"], nullptr); !prompt.is_null()) {
    require(prompt.is_string(), "\"prompt\" must be a string");
    parts.push_back({{"type", "text"}, {"text", prompt}});
  }
  return parts;
}

}  // namespace

vlm::Answer answer_line(std::string_view line, const RequestDefaults& defaults, vlm::Engine& engine,
                        Json& id) {
  require(line.size() <= LineReader::kMaxBytes, "it is past the limit of {} MiB",
          LineReader::kMaxBytes >> 20);
  Json object = vlm::parse_ordered_json(line);
  require(object.is_object(), R"(a request must be a JSON object, such as {{"prompt": "Hi"}})");
  if (object.contains("id")) id = std::exchange(object["id"], nullptr);

  const bool is_short = object["messages"].is_null();
  require(!is_short || !object["prompt"].is_null(), R"(a request needs "prompt" or "messages")");
  const Json parts = take_parts(object);
  require(is_short || parts.empty(), R"("messages" cannot go with "prompt", "image", "images" or "video")");
  if (is_short) object["messages"] = Json::array({{{"role", "user"}, {"content", parts}}});

  ChatRequest request = parse_chat_request(std::exchange(object, nullptr).dump(), defaults);
  vlm::PendingAnswer pending =
      is_short ? engine.ask(std::get<std::vector<vlm::Part>>(request.messages[0].content), request.answer)
               : engine.reply(request.messages, request.answer);
  request.messages.clear();  // the engine has the images at their final size
  return pending.get();
}

}  // namespace polyrope::cli
