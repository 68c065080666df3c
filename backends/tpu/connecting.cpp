#include "tpu/connecting.hpp"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <polydra/common/files.hpp>
#include <vector>

namespace polydra::tpu {

bool any_listens(const std::set<std::string>& addresses, const std::string& port,
                 std::chrono::steady_clock::time_point deadline) {
  std::vector<common::Descriptor> sockets;
  std::vector<pollfd> waiting;
  for (const auto& address : addresses) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(address.c_str(), port.c_str(), &hints, &found) != 0) continue;
    const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> peer(found, ::freeaddrinfo);
    const int socket = ::socket(peer->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    sockets.emplace_back(socket);
    if (socket >= 0 &&
        (::connect(socket, peer->ai_addr, peer->ai_addrlen) == 0 || errno == EINPROGRESS)) {
      waiting.push_back({socket, POLLOUT, 0});
    }
  }
  while (!waiting.empty()) {
    // A thread that was held up past the deadline still looks once, since an answer may be there.
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    const int timeout = std::max(0, static_cast<int>(left.count()));
    if (::poll(waiting.data(), waiting.size(), timeout) <= 0) break;
    if (std::ranges::count(waiting, POLLOUT, &pollfd::revents) > 0) return true;
    std::erase_if(waiting, [](const pollfd& one) { return one.revents != 0; });
  }
  return false;
}

bool listens_at(const std::filesystem::path& socket) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket.native().size() >= sizeof address.sun_path) return false;
  std::ranges::copy(socket.native(), std::begin(address.sun_path));
  const common::Descriptor client(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!client) return false;
  // EAGAIN means a listener whose backlog is full.
  return ::connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
             0 ||
         errno == EAGAIN;
}

}  // namespace polydra::tpu
