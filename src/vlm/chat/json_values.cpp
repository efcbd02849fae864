#include "vlm/chat/json_values.h"

#include "base/json_file.h"

namespace polyrope::vlm {
namespace {

/// An object that keeps its keys in order is searched linearly, so reading it takes quadratic time.
constexpr std::size_t kMaxKeys = 2000;

void require_small_objects(const nlohmann::json& json) {
  if (!json.is_structured()) return;
  require(json.is_array() || json.size() <= kMaxKeys, "an object has {} keys, past the limit of {}",
          json.size(), kMaxKeys);
  for (const nlohmann::json& item : json) require_small_objects(item);
}

}  // namespace

nlohmann::ordered_json parse_ordered_json(std::string_view text) {
  require_small_objects(parse_json(text, kMaxTokenizerBytes));
  return nlohmann::ordered_json::parse(text);
}

jinja::Value to_value(const nlohmann::ordered_json& json) {
  if (json.is_string()) return jinja::from_utf8(json.get_ref<const std::string&>(), jinja::kUntrusted);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number()) {
    require(!json.is_number_unsigned() || json.get<std::uint64_t>() <= INT64_MAX,
            "the integer {} is past the limit of 64 bits", json.dump());
    return json.get<jinja::Integer>();
  }
  if (json.is_array()) {
    jinja::List items;
    for (const nlohmann::ordered_json& item : json) items.push_back(to_value(item));
    return items;
  }
  if (json.is_null()) return {};
  jinja::Dict entries;
  for (const auto& [key, item] : json.items())
    entries.emplace_back(jinja::from_utf8(key, jinja::kUntrusted), to_value(item));
  return entries;
}

jinja::Dict parse_json_object(std::string_view text, const char* what) {
  if (text.empty()) return {};
  return naming_file(what, [&] { return to_value(parse_ordered_json(text)).dict(); });
}

}  // namespace polyrope::vlm
