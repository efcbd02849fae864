// polyrope-server: a model behind OpenAI's chat completions API.

#include <malloc.h>

#include "tools/server/http_server.h"
#include "tools/server/routes.h"

namespace polyrope::cli {
namespace {

/// Beyond those of the requests that are taken, so that a refusal does not wait for a connection.
constexpr Index kSpareConnections = 256;

/// By default glibc raises these thresholds with each large block that is freed, until every thread's arena
/// keeps the memory of its largest images for good. With few arenas, the threads reuse each other's tiles
/// too.
void return_large_blocks() {
  constexpr int kLargeBytes = 4 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargeBytes);
  mallopt(M_ARENA_MAX, 2);
  mallopt(M_TRIM_THRESHOLD, kLargeBytes);
}

void announce_url(const ServerFlags& flags, int port, const std::string& model) {
  const std::string host = flags.host.contains(':') ? "[" + flags.host + "]" : flags.host;
  const std::string url = fmt::format("http://{}:{}/v1", host, port);
  fmt::print("{}\n", flags.load.json ? to_text({{"url", url}, {"port", port}, {"model", model}})
                                     : fmt::format("Serving {} at {}", printable(model), url));
  flush_output();
}

void serve(const ServerFlags& flags) {
  // A port in use is refused before a download or the weights can keep the user waiting.
  HttpServer server(flags.host, flags.port);
  const vlm::Model model = flags.load_model();
  limit_image_threads(flags.load.options.cpu);
  return_large_blocks();
  Routes routes(server, flags, model);
  HttpServer::stop_on_signals();
  announce_url(flags, server.port(), routes.model_name());
  server.serve(flags.max_requests() + kSpareConnections);
}

}  // namespace
}  // namespace polyrope::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only the flags' own set-up can throw
  CLI::App program("Serve a language or vision-language model with OpenAI's API.", "polyrope-server");
  polyrope::cli::ServerFlags flags;
  flags.add_to(program);
  program.callback([&] {
    flags.finish();
    polyrope::cli::serve(flags);
  });
  return polyrope::cli::run(program, argc, argv);
}
