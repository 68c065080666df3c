#include "tpu/listeners.hpp"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <vector>

#include "common/files.hpp"

namespace polydra::tpu {
namespace {

using common::Descriptor;

Descriptor start_connecting(const std::string& address, const std::string& port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (::getaddrinfo(address.c_str(), port.c_str(), &hints, &found) != 0) return Descriptor(-1);
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> peer(found, ::freeaddrinfo);
  Descriptor socket(::socket(peer->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const bool has_begun = socket && (::connect(socket.get(), peer->ai_addr, peer->ai_addrlen) == 0 ||
                                    errno == EINPROGRESS);
  return has_begun ? std::move(socket) : Descriptor(-1);
}

}  // namespace

bool any_listens(const std::set<std::string>& addresses, const std::string& port,
                 std::chrono::steady_clock::time_point deadline) {
  std::vector<Descriptor> sockets;
  std::vector<pollfd> waiting;
  for (const auto& address : addresses) {
    const auto& socket = sockets.emplace_back(start_connecting(address, port));
    if (socket) waiting.push_back({socket.get(), POLLOUT, 0});
  }
  while (!waiting.empty()) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) break;
    if (::poll(waiting.data(), waiting.size(), static_cast<int>(left.count())) <= 0) break;
    if (std::ranges::count(waiting, POLLOUT, &pollfd::revents) > 0) return true;
    std::erase_if(waiting, [](const pollfd& one) { return one.revents != 0; });
  }
  return false;
}

}  // namespace polydra::tpu
