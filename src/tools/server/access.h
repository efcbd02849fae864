#pragma once

#include <optional>
#include <string>

#include "tools/server/http_library.h"

namespace polyrope::cli {

/// "localhost", 127.0.0.0/8 or ::1. It resolves no name.
bool is_loopback(const std::string& host);

/// Throws HttpError if a web page of another origin made the request, or if it lacks the key. With no key,
/// its Host must be loopback: a page can point a name of its own at this machine, which is called DNS
/// rebinding.
void require_access(const httplib::Request& request, const std::optional<std::string>& api_key);

/// Throws HttpError unless the body is declared as JSON, which a browser lets no other origin do unasked.
void require_json_body(const httplib::Request& request);

}  // namespace polyrope::cli
