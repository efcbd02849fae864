#include "tools/server/routes.h"

#include "tools/server/access.h"
#include "tools/server/responses.h"

namespace polyrope::cli {
namespace {

constexpr const char* kCompletionsPath = "/v1/chat/completions";

/// A hub id, or the last part of a folder's path.
std::string name_of_model(const std::string& source) {
  std::error_code unreadable;
  if (!std::filesystem::is_directory(source, unreadable)) return source;
  return (std::filesystem::absolute(source) / "").lexically_normal().parent_path().filename();
}

void require_method(const httplib::Request& request, httplib::Response& response, const std::string& method) {
  if ((request.method == "HEAD" ? "GET" : request.method) == method) return;
  response.set_header("Allow", method);
  throw HttpError(405, "method_not_allowed",
                  fmt::format("this path takes {}, not {}", method, request.method));
}

}  // namespace

Routes::Routes(httplib::Server& server, const ServerFlags& flags, const vlm::Model& model)
    : flags_(flags), model_name_(name_of_model(flags.load.model)), completions_(flags, model, model_name_) {
  using httplib::Request, httplib::Response;
  using enum httplib::Server::HandlerResponse;
  server.set_pre_routing_handler([this](const Request& request, Response& response) {
    return answer_from_headers(request, response) ? Handled : Unhandled;
  });
  server.Post(kCompletionsPath,
              [this](const Request& request, Response& response, const httplib::ContentReader& reader) {
                completions_.answer(request, response, reader);
              });
  server.set_exception_handler([this](const Request&, Response& response, const std::exception_ptr& failure) {
    refuse(response, as_http_error(failure));
  });
  // What cpp-httplib refuses by itself has no body, and it would not give the length of this one.
  server.set_error_handler(httplib::Server::HandlerWithResponse([this](const Request&, Response& response) {
    if (!response.body.empty()) return Unhandled;
    refuse(response, {response.status, "invalid_http",
                      "the request's line or headers are malformed, too long or too slow"});
    response.set_header("Content-Length", std::to_string(response.body.size()));
    return Unhandled;
  }));
}

bool Routes::answer_from_headers(const httplib::Request& request, httplib::Response& response) const {
  require_access(request, flags_.api_key);
  if (request.path == kCompletionsPath) {
    require_method(request, response, "POST");
    return false;
  }
  Json json = model_json(model_name_, started_);
  if (request.path == "/v1/models") {
    json = {{"object", "list"}, {"data", Json::array({json})}};
  } else if (request.path == "/health") {
    const vlm::EngineLoad load = completions_.load();
    json = {{"status", "ok"},
            {"running", load.running},
            {"waiting", load.waiting},
            {"prefix_bytes", load.prefix_bytes}};
  } else if (!request.path.starts_with("/v1/models/")) {
    throw HttpError(404, "not_found",
                    fmt::format("{:.100} is not supported; the paths are {}, /v1/models and /health",
                                request.path, kCompletionsPath));
  }
  require_method(request, response, "GET");
  response.set_content(to_text(json), "application/json");
  return true;
}

void Routes::refuse(httplib::Response& response, const HttpError& error) const {
  RequestLog{.quiet = flags_.load.quiet}.failed(error);
  response.status = error.status();
  if (error.status() == 401) response.set_header("WWW-Authenticate", "Bearer");
  if (error.status() == 429) response.set_header("Retry-After", "1");
  response.set_content(to_text(error_json(error)), "application/json");
}

}  // namespace polyrope::cli
