#pragma once

#include <curl/curl.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "polyrope/types.h"

namespace polyrope::vlm {

/// The last response to a request, after any redirects.
struct HttpResponse {
  CURLcode result = CURLE_OK;
  /// 0 if no server answered.
  long status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;

  bool succeeded() const { return result == CURLE_OK && status < 400; }
  bool is_redirect() const { return status / 100 == 3; }
  /// Whether another try may do better: the network failed, or the server is busy.
  bool is_transient() const;
  /// "HTTP 503", or libcurl's words for what failed.
  std::string failure() const;

  /// "" if there is no such header.
  std::string header(const std::string& name) const;
  /// -1 unless the header is a whole number.
  Index number(const std::string& name) const;
};

/// Makes requests one at a time, reusing connections. It follows redirects, and libcurl keeps the bearer
/// token from any scheme, host or port but the first URL's.
class HttpClient {
 public:
  using IsFinal = std::function<bool(const HttpResponse&)>;
  /// Returns whether to go on.
  using Sink = std::function<bool(const HttpResponse&, std::string_view bytes)>;

  HttpClient(const std::string& token, const std::filesystem::path& certificates);

  /// Asks for the headers alone. A redirect that `is_final` accepts is returned and not followed.
  HttpResponse head(const std::string& url, std::chrono::seconds timeout, const IsFinal& is_final);
  /// Hands the body, from byte `offset` on, to `sink`. An exception from `sink` ends the transfer.
  /// `timeout` bounds a silence, not the whole transfer.
  HttpResponse get(const std::string& url, std::chrono::seconds timeout, Index offset, const Sink& sink);
  /// The same for the first `count` bytes. A server that ignores Range sends more, until `sink` stops it.
  HttpResponse get_first(const std::string& url, std::chrono::seconds timeout, Index count, const Sink& sink);

  /// `text` as one part of a URL's path.
  std::string escape(const std::string& text) const;

 private:
  struct Transfer;
  HttpResponse perform(const std::string& url, std::chrono::seconds timeout, Transfer transfer);

  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_;
};

}  // namespace polyrope::vlm
