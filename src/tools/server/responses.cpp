#include "tools/server/responses.h"

#include "tools/requests/chat_request.h"

namespace polyrope::cli {
namespace {

constexpr const char* kChunkObject = "chat.completion.chunk";

Json envelope(const Completion& completion, const char* object) {
  return {{"id", completion.id},
          {"object", object},
          {"created", completion.created},
          {"model", completion.model},
          {"choices", Json::array()}};
}

/// `ended` is the answer, once there is no more of it.
Json with_choice(Json json, const char* key, const Json& message, const vlm::Answer* ended = nullptr) {
  const Json reason = ended == nullptr ? Json() : Json(finish_reason(*ended));
  json["choices"].push_back({{"index", 0}, {key, message}, {"logprobs", nullptr}, {"finish_reason", reason}});
  if (ended != nullptr && !ended->warning.empty()) json["warning"] = ended->warning;
  return json;
}

Json with_usage(Json json, const vlm::Answer& answer) {
  json["usage"] = {{"prompt_tokens", answer.prompt_ids.size()},
                   {"completion_tokens", answer.ids.size()},
                   {"total_tokens", answer.prompt_ids.size() + answer.ids.size()},
                   {"prompt_tokens_details", {{"cached_tokens", answer.reused_tokens}}}};
  return json;
}

const char* error_type_of(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 429) return "rate_limit_error";
  return status >= 500 ? "server_error" : "invalid_request_error";
}

}  // namespace

Json error_json(const HttpError& error) {
  return {{"error",
           {{"message", error.what()},
            {"type", error_type_of(error.status())},
            {"param", nullptr},
            {"code", error.code()}}}};
}

Json model_json(const std::string& name, std::time_t created) {
  return {{"id", name}, {"object", "model"}, {"created", created}, {"owned_by", "polyrope"}};
}

Json Completion::whole(const vlm::Answer& answer) const {
  const Json message{{"role", "assistant"}, {"content", answer.text}};
  return with_usage(with_choice(envelope(*this, "chat.completion"), "message", message, &answer), answer);
}

Json Completion::role_chunk() const {
  return with_choice(envelope(*this, kChunkObject), "delta", {{"role", "assistant"}, {"content", ""}});
}

Json Completion::text_chunk(std::string_view text) const {
  return with_choice(envelope(*this, kChunkObject), "delta", {{"content", text}});
}

Json Completion::finish_chunk(const vlm::Answer& answer) const {
  return with_choice(envelope(*this, kChunkObject), "delta", Json::object(), &answer);
}

Json Completion::usage_chunk(const vlm::Answer& answer) const {
  return with_usage(envelope(*this, kChunkObject), answer);
}

}  // namespace polyrope::cli
