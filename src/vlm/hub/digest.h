#pragma once

#include <openssl/evp.h>

#include <filesystem>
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

/// Whether `text` is a SHA-1 or a SHA-256 in lower-case hexadecimal, as a commit's name is.
bool is_digest(std::string_view text);
/// Whether `expected` is the file's SHA-256 or, if it is as long as a SHA-1, its hash as a git blob.
bool has_digest(const std::filesystem::path& file, std::string_view expected);

}  // namespace polyrope::vlm
