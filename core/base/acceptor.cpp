#include "core/base/acceptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "core/base/clock.hpp"
#include "core/base/error.hpp"
#include "core/base/worker.hpp"

namespace polydra::core {

Acceptor::Acceptor(std::vector<Fd> listeners, std::function<void(Fd)> on_connection,
                   std::function<void(int)> on_failure)
    : listeners_(std::move(listeners)),
      on_connection_(std::move(on_connection)),
      on_failure_(std::move(on_failure)),
      stop_(::eventfd(0, EFD_CLOEXEC)) {
  if (!stop_) throw SystemError("wait for", "connections");
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Acceptor::run(const std::stop_token& stop) {
  name_thread("accept");
  const std::stop_callback interrupt(stop, [this] { ::eventfd_write(stop_.get(), 1); });
  std::vector<pollfd> sources{{stop_.get(), POLLIN, 0}};
  for (const auto& listener : listeners_) sources.push_back({listener.get(), POLLIN, 0});
  while (!stop.stop_requested()) {
    if (!reserve_) reserve_ = Fd(::fcntl(stop_.get(), F_DUPFD_CLOEXEC, 0));
    if (::poll(sources.data(), sources.size(), -1) < 0) pause_for(100ms, stop);
    for (std::size_t i = 1; i < sources.size(); ++i) {
      if (sources[i].revents == 0) continue;
      if (auto connection = accept(sources[i].fd)) {
        on_connection_(std::move(connection));
      } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        on_failure_(errno);
        pause_for(100ms, stop);  // The connection stays queued, so poll would return at once.
      }
    }
  }
}

Fd Acceptor::accept(int listener) {
  Fd connection(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
  if (connection || errno != EMFILE || !reserve_) return connection;
  reserve_ = {};
  return Fd(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
}

}  // namespace polydra::core
