#include "tools/server/http_server.h"

#include <charconv>
#include <csignal>
#include <future>
#include <list>

#include "base/descriptor.h"
#include "base/letter_case.h"
#include "base/require.h"
#include "tools/server/http_error.h"

namespace polyrope::cli {
namespace {

ServerState server_state;  // a signal handler sets it

/// The request that this thread is serving.
struct Exchange {
  Connection* connection = nullptr;
  bool read_whole = false;
  bool awaits_continue = false;
};
thread_local Exchange exchange;

/// In a pool, idle connections would hold the threads that others wait for. It also stops the server after a
/// signal.
class ThreadPerConnection : public httplib::TaskQueue {
 public:
  ThreadPerConnection(httplib::Server& server, std::size_t most) : server_(server), most_(most) {}

  void enqueue(std::function<void()> serve) override {
    for (on_idle(); threads_.size() >= most_; on_idle()) {
      server_state.crowded = true;
      threads_.front().wait_for(std::chrono::milliseconds(10));
    }
    server_state.crowded = false;
    threads_.push_back(std::async(std::launch::async, std::move(serve)));
  }

  void on_idle() override {
    threads_.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (server_state.stopping && !std::exchange(stopped_, true)) server_.stop();
  }

  void shutdown() override {
    server_state.stopping = true;
    threads_.clear();
  }

 private:
  httplib::Server& server_;
  std::size_t most_;
  std::list<std::future<void>> threads_;
  bool stopped_ = false;
};

/// Runs between a request's headers and its handler.
void begin_exchange(httplib::Request& request) {
  exchange.read_whole = !request.has_header("Transfer-Encoding") && !request.has_header("Content-Length");
  exchange.awaits_continue = request.headers.erase("Expect") > 0;
  request.headers.erase("Accept-Encoding");
  request.ranges.clear();
}

HttpError body_too_large(std::size_t max_bytes) {
  return {413, "request_too_large",
          fmt::format("the body is past the limit of {} bytes (--max-body)", max_bytes)};
}

/// The length that the headers give, or 0 for a body in chunks.
std::size_t declared_length(const httplib::Request& request) {
  const std::string text = request.get_header_value("Content-Length");
  if (text.empty() && lower_case(request.get_header_value("Transfer-Encoding")) == "chunked") return 0;
  if (text.empty() || text.find_first_not_of("0123456789") != std::string::npos ||
      request.has_header("Transfer-Encoding")) {
    throw HttpError(411, "length_required", "give either a Content-Length or Transfer-Encoding: chunked");
  }
  std::size_t length = SIZE_MAX;  // kept if the number overflows
  std::from_chars(text.data(), text.data() + text.size(), length);
  return length;
}

}  // namespace

HttpServer::HttpServer(const std::string& host, int port) : port_(port) {
  // The default is SO_REUSEPORT, under which a second server on this port would get half of the requests.
  set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  set_tcp_nodelay(true);
  errno = 0;
  if (port == 0) port_ = bind_to_any_port(host);
  const bool bound = port == 0 ? port_ > 0 : bind_to_port(host, port);
  const bool explained = errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES;
  require(bound, "cannot listen on port {} of {}: {}; give another --port or --host", port, host,
          explained ? system_cause() : "it is not an address of this machine");
  // The library's backlog of 5 would make a burst of clients retry after a second.
  ::listen(svr_sock_, SOMAXCONN);

  set_keep_alive_timeout(Connection::kIdleTime.count());
  set_keep_alive_max_count(INT_MAX);
  set_post_routing_handler([](const httplib::Request&, httplib::Response& response) {
    if (!exchange.read_whole && response.headers.erase("Keep-Alive") > 0)
      response.set_header("Connection", "close");
  });
}

void HttpServer::serve(std::size_t max_connections) {
  new_task_queue = [this, max_connections] { return new ThreadPerConnection(*this, max_connections); };
  set_idle_interval(std::chrono::milliseconds(100));
  if (!listen_after_bind()) throw std::runtime_error("cannot accept connections");
}

void HttpServer::stop_on_signals() {
  struct sigaction action{};
  action.sa_handler = [](int) { server_state.stopping = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool HttpServer::process_and_close_socket(socket_t socket) {
  Connection connection(socket, server_state);
  for (bool closed = false; !closed && connection.await_request();) {
    exchange = {.connection = &connection};
    if (!process_request(connection, false, closed, begin_exchange) || !exchange.read_whole) break;
  }
  exchange = {};
  return true;
}

const Connection& HttpServer::connection() { return *exchange.connection; }

std::string HttpServer::read_body(const httplib::Request& request, const httplib::ContentReader& reader,
                                  std::size_t max_bytes) {
  const std::string encoding = request.get_header_value("Content-Encoding");
  if (!encoding.empty() && encoding != "identity") {
    throw HttpError(415, "unsupported_content_encoding",
                    "a compressed body is not supported; leave out Content-Encoding");
  }
  const std::size_t length = declared_length(request);
  if (length > max_bytes) throw body_too_large(max_bytes);
  if (exchange.awaits_continue) exchange.connection->write("HTTP/1.1 100 Continue\r\n\r\n");

  std::string body;
  body.reserve(length);
  bool fits = true;
  exchange.connection->expect_body(2 * max_bytes);  // chunks have their sizes between them
  exchange.read_whole = reader([&](const char* bytes, std::size_t count) {
    fits = count <= max_bytes - body.size();
    if (fits) body.append(bytes, count);
    return fits;
  });
  if (!fits) throw body_too_large(max_bytes);
  if (!exchange.read_whole)
    throw HttpError(400, "incomplete_body", "the body ended early, came too slowly or has broken chunks");
  return body;
}

}  // namespace polyrope::cli
