#include "tools/server/connection.h"

#include <poll.h>

#include <algorithm>

namespace polyrope::cli {
namespace {

constexpr std::size_t kMaxHeadBytes = 65536;
constexpr std::chrono::seconds kHeadTime{10}, kBodyTime{120}, kDiscardTime{10};
/// The longest that a client may send nothing of its request, or take nothing of its answer.
constexpr std::chrono::seconds kStallTime{10};
constexpr int kWatchMilliseconds = 100;

}  // namespace

Connection::~Connection() {
  shutdown(socket_, SHUT_WR);
  has_request_ = false;
  read_deadline_ = Clock::now() + kDiscardTime;
  while (receive()) unread_ = {};
  close(socket_);
}

bool Connection::await_request() {
  has_request_ = false;
  if (unread_.empty() && !wait_for(POLLIN, Clock::now() + kIdleTime)) return false;
  allowed_bytes_ = kMaxHeadBytes;
  read_deadline_ = Clock::now() + kHeadTime;
  return true;
}

void Connection::expect_body(std::size_t max_bytes) {
  has_request_ = true;
  allowed_bytes_ = max_bytes;
  read_deadline_ = Clock::now() + kBodyTime;
}

bool Connection::abandoned() const {
  pollfd watched{.fd = socket_, .events = POLLRDHUP};
  return server_.stopping || poll(&watched, 1, 0) > 0;
}

bool Connection::wait_for(short events, Clock::time_point deadline) const {
  pollfd watched{.fd = socket_, .events = events};
  while (!server_.stopping && Clock::now() < deadline) {
    if (poll(&watched, 1, kWatchMilliseconds) > 0) return true;
    if (server_.crowded && !has_request_) break;
  }
  return false;
}

bool Connection::is_readable() const {
  return wait_for(POLLIN, std::min(read_deadline_, Clock::now() + kStallTime));
}

bool Connection::is_writable() const { return wait_for(POLLOUT, Clock::now() + kStallTime); }

bool Connection::receive() {
  if (!Connection::is_readable()) return false;
  const ssize_t received = recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
  unread_ = {buffer_.data(), static_cast<std::size_t>(std::max<ssize_t>(received, 0))};
  return !unread_.empty();
}

ssize_t Connection::read(char* to, std::size_t size) {
  if (allowed_bytes_ == 0 || (unread_.empty() && !receive())) return -1;
  const std::size_t count = unread_.copy(to, std::min(size, allowed_bytes_));
  unread_.remove_prefix(count);
  allowed_bytes_ -= count;
  return static_cast<ssize_t>(count);
}

ssize_t Connection::write(const char* from, std::size_t size) {
  while (true) {
    const ssize_t sent = send(socket_, from, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0 || errno != EAGAIN || !is_writable()) return sent;
  }
}

}  // namespace polyrope::cli
