#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <string>
#include <string_view>

#include "tools/server/http_library.h"

namespace polyrope::cli {

/// What every connection watches while it waits.
struct ServerState {
  std::atomic<bool> stopping = false;
  /// No further connection can be served, so those without a request make way.
  std::atomic<bool> crowded = false;
};

/// A client's socket, with limits on the bytes and the time of each read. cpp-httplib's own stream would read
/// a header of any length, and hides the socket from handlers.
class Connection : public httplib::Stream {
 public:
  static constexpr std::chrono::seconds kIdleTime{30};

  /// It owns `socket`.
  Connection(int socket, const ServerState& server) : socket_(socket), server_(server) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  /// Discards what the client still sends. A close with unread bytes would reset the connection, and the
  /// client might lose the refusal that it was sent.
  ~Connection() override;

  /// Waits for a request to begin, and allows its line and headers to be read. False if none comes.
  bool await_request();
  /// Allows this many more bytes, of a body.
  void expect_body(std::size_t max_bytes);
  /// Whether nobody waits for the answer any longer: the client has left, or the server is stopping.
  bool abandoned() const;

  bool is_readable() const override;
  bool is_writable() const override;
  ssize_t read(char* to, std::size_t size) override;
  ssize_t write(const char* from, std::size_t size) override;
  using httplib::Stream::write;
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }

 private:
  using Clock = std::chrono::steady_clock;

  bool wait_for(short events, Clock::time_point deadline) const;
  bool receive();

  int socket_;
  const ServerState& server_;
  std::array<char, 16384> buffer_{};
  std::string_view unread_;  // of buffer_
  std::size_t allowed_bytes_ = 0;
  Clock::time_point read_deadline_;
  bool has_request_ = false;
};

}  // namespace polyrope::cli
