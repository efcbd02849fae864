#pragma once

#include <optional>
#include <string>

#include "polyrope/vlm/engine.h"
#include "tools/requests/chat_flags.h"

namespace polyrope::cli {

/// The command line of polyrope-server.
struct ServerFlags : ChatFlags {
  std::string host = "127.0.0.1";
  int port = 8080;
  std::optional<std::string> api_key;
  std::optional<std::string> api_key_file;

  vlm::EngineOptions engine;
  Index max_queue = 32;
  std::size_t max_body_bytes = std::size_t{32} << 20;
  Index max_input_pixels = 64'000'000;
  Index max_images = 32;
  std::size_t image_budget = std::size_t{1} << 30;

  void add_to(CLI::App& program);
  /// Call it after parsing. It checks the flags against each other, and fills in the options that they imply.
  void finish();

  /// The requests that are taken at once: those that run and those that wait.
  Index max_requests() const { return engine.max_running + max_queue; }
};

}  // namespace polyrope::cli
