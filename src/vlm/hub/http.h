#pragma once

#include <curl/curl.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "polyrope/types.h"

namespace polyrope::vlm {

/// One HTTP request, which follows redirects. libcurl keeps the bearer token from other hosts and ports.
class HttpRequest {
 public:
  HttpRequest(const std::string& url, const std::string& token);

  /// Asks for the headers alone.
  CURLcode head();
  /// Hands the body, from byte `offset` on, to `sink`. An exception from `sink` ends the transfer.
  CURLcode get(Index offset, const std::function<void(std::string_view)>& sink);

  /// The last answer's status, or 0 if there was none.
  long status() const;
  /// The first value of a header along the chain of redirects, or "".
  std::string header(const char* name) const;
  /// The last answer's Content-Length, or -1.
  Index content_length() const;

 private:
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_;
};

}  // namespace polyrope::vlm
