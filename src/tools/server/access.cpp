#include "tools/server/access.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>

#include "base/letter_case.h"
#include "tools/server/http_error.h"

namespace polyrope::cli {
namespace {

/// Digests have one length, so the time tells nothing of the key's either.
bool equal_in_constant_time(const std::string& given, const std::string& key) {
  const auto digest = [](const std::string& text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data());
    return bytes;
  };
  return CRYPTO_memcmp(digest(given).data(), digest(key).data(), SHA256_DIGEST_LENGTH) == 0;
}

std::string bearer_token(const httplib::Request& request) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string value = request.get_header_value("Authorization");
  return lower_case(value).starts_with(kScheme) ? value.substr(kScheme.size()) : "";
}

/// A Host header without its port, and without the brackets of an IPv6 address.
std::string name_in(const std::string& host) {
  return host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
}

}  // namespace

bool is_loopback(const std::string& host) {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

void require_access(const httplib::Request& request, const std::optional<std::string>& api_key) {
  const std::string host = lower_case(request.get_header_value("Host"));
  if (request.has_header("Origin") && lower_case(request.get_header_value("Origin")) != "http://" + host) {
    throw HttpError(403, "origin_not_allowed", "a web page from another origin may not call this server");
  }
  if (!api_key && !host.empty() && !is_loopback(name_in(host))) {
    throw HttpError(403, "host_not_allowed",
                    "without an API key, the Host must be localhost or a loopback address");
  }
  if (api_key && !equal_in_constant_time(bearer_token(request), *api_key)) {
    throw HttpError(401, "invalid_api_key",
                    "the API key is missing or wrong; send it as Authorization: Bearer KEY");
  }
}

void require_json_body(const httplib::Request& request) {
  const std::string type = lower_case(request.get_header_value("Content-Type"));
  if (type.substr(0, type.find_first_of("; ")) != "application/json") {
    throw HttpError(415, "unsupported_media_type", "the Content-Type must be application/json");
  }
}

}  // namespace polyrope::cli
