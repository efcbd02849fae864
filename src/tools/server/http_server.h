#pragma once

#include <string>

#include "tools/server/connection.h"

namespace polyrope::cli {

/// cpp-httplib's server, with a thread and a Connection for each client. It compresses nothing, serves no
/// ranges, and closes a connection whose body went unread, which would else be taken for the next request.
class HttpServer : public httplib::Server {
 public:
  /// Takes the port, or with 0 any that is free. Clients wait until serve() is called.
  HttpServer(const std::string& host, int port);

  int port() const { return port_; }
  /// From now on, the first SIGINT or SIGTERM abandons all connections, and serve() returns.
  static void stop_on_signals();
  void serve(std::size_t max_connections);

  /// For a handler: the connection of its request.
  static const Connection& connection();
  /// For a handler: the body of its request. Throws HttpError, before reading if the headers show the fault.
  static std::string read_body(const httplib::Request& request, const httplib::ContentReader& reader,
                               std::size_t max_bytes);

 private:
  bool process_and_close_socket(socket_t socket) override;

  int port_;
};

}  // namespace polyrope::cli
