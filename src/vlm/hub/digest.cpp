#include "vlm/hub/digest.h"

#include <fmt/format.h>

#include <array>

#include "base/require.h"

namespace polyrope::vlm {

Digest::Digest(const EVP_MD* algorithm) : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require(state_ && EVP_DigestInit(state_.get(), algorithm) == 1, "OpenSSL cannot start a hash");
}

void Digest::add(std::string_view bytes) { EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()); }

std::string Digest::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  EVP_DigestFinal(state_.get(), bytes.data(), &size);
  return fmt::format("{:02x}", fmt::join(bytes.begin(), bytes.begin() + size, ""));
}

}  // namespace polyrope::vlm
