#pragma once

#include <ctime>
#include <string>

#include "tools/server/completions.h"

namespace polyrope::cli {

/// The server's paths. Every failure is answered in OpenAI's form.
class Routes {
 public:
  /// `flags` must outlive this object, and this object the serving.
  Routes(httplib::Server& server, const ServerFlags& flags, const vlm::Model& model);

  const std::string& model_name() const { return model_name_; }

 private:
  /// Runs before any of a body is read. False for a chat completion, the one request that has a body.
  bool answer_from_headers(const httplib::Request& request, httplib::Response& response) const;
  void refuse(httplib::Response& response, const HttpError& error) const;

  const ServerFlags& flags_;
  std::string model_name_;
  std::time_t started_ = std::time(nullptr);
  Completions completions_;
};

}  // namespace polyrope::cli
