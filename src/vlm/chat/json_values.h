#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "vlm/chat/jinja/value.h"

namespace polyrope::vlm {

/// As parse_json(), but keys keep their order, which shows in what a template prints.
nlohmann::ordered_json parse_ordered_json(std::string_view text);

/// What Python's json.loads() would give. Every string is marked as untrusted.
jinja::Value to_value(const nlohmann::ordered_json& json);

/// The entries of a JSON object; none if `text` is empty. Errors begin with `what`.
jinja::Dict parse_json_object(std::string_view text, const char* what);

}  // namespace polyrope::vlm
