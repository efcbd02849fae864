#pragma once

#include <atomic>
#include <string>

#include "tools/requests/chat_request.h"
#include "tools/server/flags.h"
#include "tools/server/http_library.h"
#include "tools/server/image_memory.h"
#include "tools/server/request_log.h"

namespace polyrope::cli {

/// POST /v1/chat/completions: it admits requests, and hands them to the engine.
class Completions {
 public:
  /// `flags` must outlive this object.
  Completions(const ServerFlags& flags, const vlm::Model& model, std::string model_name);

  /// A handler of HttpServer. Throws what as_http_error() takes, unless the stream has begun.
  void answer(const httplib::Request& request, httplib::Response& response,
              const httplib::ContentReader& reader);
  vlm::EngineLoad load() const { return engine_.load(); }

 private:
  struct Job;

  void start(Job& job, const std::string& body);
  bool stream(Job& job, httplib::DataSink& sink) const;

  const ServerFlags& flags_;
  std::string model_name_;
  RequestLog log_;
  RequestDefaults defaults_;
  ImageMemory images_;
  vlm::Engine engine_;
  std::atomic<Index> taken_places_ = 0;
};

/// What a client is told of a failure.
HttpError as_http_error(const std::exception_ptr& failure);

}  // namespace polyrope::cli
