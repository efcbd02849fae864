#include "vlm/hub/http.h"

#include <exception>

#include "base/require.h"

namespace polyrope::vlm {
namespace {

constexpr long kMaxRedirects = 10;
constexpr long kConnectSeconds = 10;
constexpr long kStalledSeconds = 60;

struct Receiver {
  const std::function<void(std::string_view)>& sink;
  std::exception_ptr failure;
};

std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count, void* user) {
  auto* receiver = static_cast<Receiver*>(user);
  try {
    receiver->sink({bytes, count});
    return count;
  } catch (...) {  // an exception must not unwind through libcurl
    receiver->failure = std::current_exception();
    return 0;
  }
}

}  // namespace

HttpRequest::HttpRequest(const std::string& url, const std::string& token)
    : curl_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = curl_.get();
  require(curl != nullptr, "libcurl cannot start");
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "polyrope");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, kMaxRedirects);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kStalledSeconds);
  if (!token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.c_str());
  }
}

CURLcode HttpRequest::head() {
  curl_easy_setopt(curl_.get(), CURLOPT_NOBODY, 1L);
  return curl_easy_perform(curl_.get());
}

CURLcode HttpRequest::get(Index offset, const std::function<void(std::string_view)>& sink) {
  Receiver receiver{sink};
  curl_easy_setopt(curl_.get(), CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(offset));
  curl_easy_setopt(curl_.get(), CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl_.get(), CURLOPT_WRITEDATA, &receiver);
  const CURLcode result = curl_easy_perform(curl_.get());
  if (receiver.failure) std::rethrow_exception(receiver.failure);
  return result;
}

long HttpRequest::status() const {
  long status = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
  return status;
}

std::string HttpRequest::header(const char* name) const {
  for (int request = 0; request <= kMaxRedirects; ++request) {
    curl_header* found = nullptr;
    if (curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, request, &found) == CURLHE_OK)
      return found->value;
  }
  return {};
}

Index HttpRequest::content_length() const {
  curl_off_t length = -1;
  curl_easy_getinfo(curl_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
  return length;
}

}  // namespace polyrope::vlm
