// An HTTP server on loopback whose answers a test chooses, and whose connections can go silent.
#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <list>
#include <thread>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "core/kube/api_client.hpp"

namespace polydra::core {

/// False if the condition has not come true in half a minute.
inline bool eventually(const std::function<bool()>& condition) {
  for (const auto deadline = after(30s); !condition(); std::this_thread::sleep_for(2ms)) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

class LoopbackServer {
 public:
  /// Given the whole request, on its connection's thread. Nothing leaves the request unanswered.
  using Handler = std::function<std::optional<Response>(const std::string&)>;

  explicit LoopbackServer(Handler handler) : handler_(std::move(handler)) {
    sockaddr_in address{
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (::bind(listener_.get(), generic, size) != 0 || ::listen(listener_.get(), 16) != 0 ||
        ::getsockname(listener_.get(), generic, &size) != 0) {
      throw Error("cannot listen on loopback");
    }
    port_ = ntohs(address.sin_port);
    acceptor_ = std::jthread([this] {
      while (Fd socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        const int fd = socket.get();
        const int number = ++accepted_;
        peers_.emplace_back(std::move(socket), [this, fd, number] { serve(fd, number); });
      }
    });
  }

  ~LoopbackServer() {
    ::shutdown(listener_.get(), SHUT_RDWR);
    acceptor_.join();
    for (const auto& peer : peers_) ::shutdown(peer.first.get(), SHUT_RDWR);
  }

  [[nodiscard]] ClusterAccess access() const { return {fmt::format("http://127.0.0.1:{}", port_)}; }
  [[nodiscard]] int connections() const { return accepted_; }

  /// The open connections stay open and answer no more, while new ones work.
  void fail_over() { last_silent_ = accepted_.load(); }

 private:
  void serve(int socket, int number) const {
    std::string request;
    std::array<char, 4096> buffer{};
    for (ssize_t size = 0; (size = ::read(socket, buffer.data(), buffer.size())) > 0;) {
      request.append(buffer.data(), static_cast<std::size_t>(size));
      if (!request.ends_with(request.starts_with("GET") ? "\r\n\r\n" : "}")) continue;
      const auto response = number <= last_silent_ ? std::nullopt : handler_(request);
      request.clear();
      if (!response) continue;
      const auto text = fmt::format("HTTP/1.1 {} -\r\nContent-Length: {}\r\n\r\n{}",
                                    response->status, response->body.size(), response->body);
      ::send(socket, text.data(), text.size(), MSG_NOSIGNAL);
    }
  }

  const Handler handler_;
  const Fd listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  int port_ = 0;
  std::atomic<int> accepted_ = 0;
  std::atomic<int> last_silent_ = 0;
  std::list<std::pair<Fd, std::jthread>> peers_;
  std::jthread acceptor_;
};

}  // namespace polydra::core
