#pragma once

#include <stdexcept>
#include <string>

namespace polyrope::cli {

/// A request's failure, as its client is told. The message may quote the request, so it is never logged.
class HttpError : public std::runtime_error {
 public:
  /// `code` is a literal for programs to match, such as "invalid_api_key".
  HttpError(int status, const char* code, const std::string& message)
      : std::runtime_error(message), status_(status), code_(code) {}

  int status() const { return status_; }
  const char* code() const { return code_; }

 private:
  int status_;
  const char* code_;
};

}  // namespace polyrope::cli
