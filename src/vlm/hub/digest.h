#pragma once

#include <openssl/evp.h>

#include <memory>
#include <string>
#include <string_view>

namespace polyrope::vlm {

/// A running cryptographic hash.
class Digest {
 public:
  explicit Digest(const EVP_MD* algorithm = EVP_sha256());

  void add(std::string_view bytes);
  /// Ends the hash, and gives it in lower-case hexadecimal.
  std::string finish();

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state_;
};

}  // namespace polyrope::vlm
