#include "vlm/hub/http.h"

#include <algorithm>
#include <charconv>
#include <exception>

#include "base/letter_case.h"
#include "base/require.h"
#include "base/strip.h"

namespace polyrope::vlm {
namespace {

constexpr long kMaxRedirects = 20;
/// libcurl ignores a timeout whose milliseconds overflow an int.
constexpr std::chrono::seconds kLongestTimeout = std::chrono::hours(24);

}  // namespace

bool HttpResponse::is_transient() const {
  constexpr long kBusy[] = {408, 429, 500, 502, 503, 504};
  constexpr CURLcode kNetwork[] = {
      CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT,
      CURLE_SSL_CONNECT_ERROR,    CURLE_SEND_ERROR,      CURLE_RECV_ERROR,
      CURLE_GOT_NOTHING,          CURLE_PARTIAL_FILE,    CURLE_HTTP2,
      CURLE_HTTP2_STREAM};
  return std::ranges::contains(kBusy, status) || std::ranges::contains(kNetwork, result);
}

std::string HttpResponse::failure() const {
  return status >= 400 ? fmt::format("HTTP {}", status) : curl_easy_strerror(result);
}

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Index HttpResponse::number(const std::string& name) const {
  const std::string text = header(name);
  Index value = -1;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, value).ptr == end ? std::max<Index>(value, -1) : -1;
}

/// What libcurl's callbacks work on. They end a transfer by taking no bytes.
struct HttpClient::Transfer {
  const IsFinal* is_final = nullptr;
  const Sink* sink = nullptr;
  std::string range;  // such as "0-7", or empty
  Index resume_from = 0;
  CURL* curl = nullptr;
  HttpResponse response;
  bool stopped_at_redirect = false;
  std::exception_ptr failure;

  bool take_header(std::string_view line) {
    const std::size_t colon = line.find(':');
    if (line.starts_with("HTTP/")) {
      response = {};
    } else if (colon != std::string_view::npos) {
      response.headers.emplace(lower_case(line.substr(0, colon)), stripped(line.substr(colon + 1)));
    } else {  // the blank line after the headers
      curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
      stopped_at_redirect = response.is_redirect() && is_final != nullptr && (*is_final)(response);
    }
    return !stopped_at_redirect;
  }

  bool take_body(std::string_view bytes) {
    return response.status / 100 != 2 || (*sink)(response, bytes);  // an error page is no part of the file
  }

  template <bool (Transfer::*take)(std::string_view)>
  static std::size_t callback(char* bytes, std::size_t /*one*/, std::size_t count, void* user) {
    auto* transfer = static_cast<Transfer*>(user);
    try {
      return (transfer->*take)({bytes, count}) ? count : 0;
    } catch (...) {  // an exception must not unwind through libcurl
      transfer->failure = std::current_exception();
      return 0;
    }
  }
};

HttpClient::HttpClient(const std::string& token, const std::filesystem::path& certificates)
    : curl_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = curl_.get();
  require(curl != nullptr, "libcurl cannot start");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "polyrope");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, kMaxRedirects);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &Transfer::callback<&Transfer::take_header>);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::callback<&Transfer::take_body>);
  if (!certificates.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, certificates.c_str());
  if (token.empty()) return;
  require(std::ranges::all_of(token, [](char c) { return '!' <= c && c <= '~'; }),
          "the hub's token has a blank, a control character or one outside ASCII; copy it again");
  curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.c_str());
}

HttpResponse HttpClient::head(const std::string& url, std::chrono::seconds timeout, const IsFinal& is_final) {
  return perform(url, timeout, {.is_final = &is_final});
}

HttpResponse HttpClient::get(const std::string& url, std::chrono::seconds timeout, Index offset,
                             const Sink& sink) {
  return perform(url, timeout, {.sink = &sink, .resume_from = offset});
}

HttpResponse HttpClient::get_first(const std::string& url, std::chrono::seconds timeout, Index count,
                                   const Sink& sink) {
  return perform(url, timeout, {.sink = &sink, .range = fmt::format("0-{}", count - 1)});
}

HttpResponse HttpClient::perform(const std::string& url, std::chrono::seconds timeout, Transfer transfer) {
  CURL* curl = transfer.curl = curl_.get();
  const long seconds = std::min(timeout, kLongestTimeout).count();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, transfer.sink ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
  curl_easy_setopt(curl, CURLOPT_RANGE, transfer.range.empty() ? nullptr : transfer.range.c_str());
  curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(transfer.resume_from));
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, seconds);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  const CURLcode result = curl_easy_perform(curl);
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  transfer.response.result = transfer.stopped_at_redirect ? CURLE_OK : result;
  return transfer.response;
}

std::string HttpClient::escape(const std::string& text) const {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(curl_easy_escape(curl_.get(), text.c_str(), 0),
                                                            curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

}  // namespace polyrope::vlm
