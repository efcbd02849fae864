#include "tools/requests/chat_request.h"

#include <algorithm>

#include "base/field.h"
#include "base/letter_case.h"
#include "tools/requests/sampling_fields.h"
#include "vlm/chat/json_values.h"

namespace polyrope::cli {
namespace {

constexpr Index kMaxRequestValues = 200'000;
constexpr std::size_t kMaxStopStrings = 16;
constexpr std::size_t kMaxStopBytes = 256;
constexpr std::size_t kMaxTemplateVariableBytes = 65536;

constexpr std::string_view kFields[] = {
    "messages", "max_tokens", "max_completion_tokens", "temperature",      "top_k",
    "top_p",    "min_p",      "repetition_penalty",    "presence_penalty", "frequency_penalty",
    "seed",     "stop",       "chat_template_kwargs",  "stream",           "stream_options"};
/// They have no bearing on the answer.
constexpr std::string_view kIgnoredFields[] = {"model",
                                               "user",
                                               "metadata",
                                               "safety_identifier",
                                               "service_tier",
                                               "prompt_cache_key",
                                               "prompt_cache_retention",
                                               "parallel_tool_calls"};

/// A field for something that polyrope does not do, and a JSON list of the values that ask for nothing.
struct UnsupportedField {
  std::string_view name;
  std::string_view harmless = "[]";
};

constexpr UnsupportedField kUnsupportedFields[] = {{"tools", "[[]]"},
                                                   {"tool_choice", R"(["none", "auto"])"},
                                                   {"functions", "[[]]"},
                                                   {"function_call", R"(["none", "auto"])"},
                                                   {"response_format", R"([{"type": "text"}])"},
                                                   {"n", "[1]"},
                                                   {"logprobs", "[false]"},
                                                   {"top_logprobs", "[0]"},
                                                   {"logit_bias", "[{}]"},
                                                   {"modalities", R"([["text"]])"},
                                                   {"store", "[false]"},
                                                   {"audio"},
                                                   {"prediction"},
                                                   {"reasoning_effort"},
                                                   {"verbosity"},
                                                   {"web_search_options"}};

void require_supported(const nlohmann::json& settings) {
  for (const auto& [name, value] : settings.items()) {
    if (value.is_null() || std::ranges::contains(kFields, name) ||
        std::ranges::contains(kIgnoredFields, name))
      continue;
    const auto* field = std::ranges::find(kUnsupportedFields, name, &UnsupportedField::name);
    require(field != std::end(kUnsupportedFields), "\"{:.60}\" is an unknown field; the fields are {}", name,
            fmt::join(kFields, ", "));
    const nlohmann::json harmless = nlohmann::json::parse(field->harmless);
    if (std::find(harmless.begin(), harmless.end(), value) != harmless.end()) continue;
    fail("\"{}\" is not supported; leave it out{}", name,
         harmless.empty() ? "" : " or give " + harmless[0].dump());
  }
}

template <class T>
std::optional<T> optional_of(const Field& field) {
  return field ? std::optional(field.as<T>()) : std::nullopt;
}

vlm::Sampling sampling_of(const Field& request, const vlm::Sampling& usual) {
  SamplingFields fields{.temperature = optional_of<double>(request["temperature"]),
                        .top_k = optional_of<Index>(request["top_k"]),
                        .top_p = optional_of<double>(request["top_p"]),
                        .min_p = optional_of<double>(request["min_p"]),
                        .repetition_penalty = optional_of<double>(request["repetition_penalty"]),
                        .presence_penalty = optional_of<double>(request["presence_penalty"]),
                        .frequency_penalty = optional_of<double>(request["frequency_penalty"])};
  // Clients of vLLM and llama.cpp write -1 for every token, and for any seed.
  if (fields.top_k == -1) fields.top_k = 0;
  if (fields.top_p == 0) {  // OpenAI's way to ask for the likeliest token alone
    fields.top_p = 1;
    fields.top_k = 1;
  }
  if (const Field seed = request["seed"]; seed && seed.as<double>() != -1) {
    fields.seed = seed.as<double>() < 0 ? seed.as<std::int64_t>() : seed.as<std::uint64_t>();
  }
  const vlm::Sampling sampling = fields.over(fields.temperature == 0 ? vlm::Sampling{} : usual);
  const vlm::Sampler checks_ranges(sampling);
  return sampling;
}

Index token_limit_of(const Field& request, Index usual) {
  const Field limit = request["max_completion_tokens"] | request["max_tokens"];
  if (!limit) return usual;
  limit.expect(limit.as<Index>() > 0, "at least 1");
  return limit.as<Index>();
}

std::vector<std::string> stop_strings_of(const Field& stop) {
  stop.expect(stop.is_string() || stop.is_list(), "a string or a list of strings");
  std::vector<std::string> strings =
      stop.is_list() ? stop.list<std::string>() : std::vector{stop.as<std::string>()};
  std::erase(strings, "");
  require(strings.size() <= kMaxStopStrings, "stop has {} strings, past the limit of {}", strings.size(),
          kMaxStopStrings);
  for (const std::string& string : strings) {
    require(string.size() <= kMaxStopBytes, "a string of stop has {} bytes, past the limit of {}",
            string.size(), kMaxStopBytes);
  }
  return strings;
}

std::string template_variables_of(const nlohmann::ordered_json& given, const std::string& usual) {
  require(given.is_object(), "chat_template_kwargs must be an object");
  require(given.dump().size() <= kMaxTemplateVariableBytes,
          "chat_template_kwargs is past the limit of {} bytes", kMaxTemplateVariableBytes);
  nlohmann::ordered_json all = vlm::parse_ordered_json(usual.empty() ? "{}" : usual);
  for (const auto& [name, value] : given.items()) {
    // The template takes the likes of bos_token as markup, with which a request could forge a turn.
    require(name != "messages" && !name.ends_with("_token"), "chat_template_kwargs may not set \"{:.60}\"",
            name);
    all[name] = value;
  }
  return all.dump();
}

nlohmann::ordered_json parse_request_object(std::string_view body) {
  // A tree takes many times the bytes of its text. No prompt that fits a model has this many commas either.
  const Index values = std::ranges::count_if(body, [](char c) { return c == ',' || c == '[' || c == '{'; });
  require(values <= kMaxRequestValues, "the request has {} commas and brackets, past the limit of {}", values,
          kMaxRequestValues);
  nlohmann::ordered_json object = vlm::parse_ordered_json(body);
  require(object.is_object(), R"(a request must be a JSON object with the key "messages")");
  return object;
}

}  // namespace

ChatRequest parse_chat_request(std::string_view body, const RequestDefaults& defaults) {
  nlohmann::ordered_json object = parse_request_object(body);
  const std::string messages = std::exchange(object["messages"], nullptr).dump();
  const nlohmann::json settings(object);
  require_supported(settings);

  const Field fields(settings);
  ChatRequest request{.answer = defaults.answer,
                      .stream = fields["stream"].value_or(false),
                      .include_usage = fields["stream_options"]["include_usage"].value_or(false)};
  vlm::AnswerOptions& answer = request.answer;
  answer.max_tokens = token_limit_of(fields, answer.max_tokens);
  answer.sampling = sampling_of(fields, answer.sampling);
  if (fields["stop"]) answer.stop = stop_strings_of(fields["stop"]);
  if (fields["chat_template_kwargs"]) {
    answer.template_variables =
        template_variables_of(object["chat_template_kwargs"], answer.template_variables);
  }
  require(messages != "null", "\"messages\" is missing");
  if (defaults.before_decoding && lower_case(messages).contains("base64,")) defaults.before_decoding();
  request.messages = vlm::parse_messages(messages, defaults.messages);
  return request;
}

}  // namespace polyrope::cli
