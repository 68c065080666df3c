#include "core/status/report/exchange.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <random>

#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/log.hpp"
#include "core/model/json.hpp"
#include "core/model/state/layout.hpp"

namespace polydra::core {

POLYDRA_DEFINE_JSON(Holder, namespace_name, pod, container, claim, admin, via, stranded, share)
POLYDRA_DEFINE_JSON(DeviceReport, backend, driver, device, numa_node, present, excluded, health,
                    holders, readings, notices, shares_held, since, cordon, chips)
POLYDRA_DEFINE_JSON(ClaimReport, backend, driver, uid, namespace_name, name, state, problem,
                    devices, pods)
POLYDRA_DEFINE_JSON(BackendReport, name, driver, version, up, problem, restarts, readings_time)
POLYDRA_DEFINE_JSON(Readiness, problems, notes, stalls, restart_reasons, degradations)
POLYDRA_DEFINE_JSON(NodeReport, node_name, mode, version, readiness, backends, devices, claims,
                    rival_sockets, can_release, has_cordons)

namespace {

Fd open_socket(int flags = 0) {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!socket) throw SystemError("open", "a socket");
  return socket;
}

void set_socket_timeout(const Fd& socket, int option, std::time_t seconds) {
  const timeval limit{seconds, 0};
  ::setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

/// Binds or connects through the directory's descriptor, because an address holds only 107 bytes.
template <class Call>
bool with_address(const Fd& socket, const fs::path& path, const Call& call) {
  const Fd directory(::open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return false;
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/{}", directory.get(), path.filename().native())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

std::optional<NodeReport> ask_running_agent(const fs::path& state_dir) {
  const auto path = report_socket(state_dir);
  const auto socket = open_socket();
  set_socket_timeout(socket, SO_SNDTIMEO, 5);
  set_socket_timeout(socket, SO_RCVTIMEO, 5);
  if (!with_address(socket, path, ::connect)) {
    if (errno == ENOENT || errno == ECONNREFUSED || errno == ENOTDIR) return std::nullopt;
    throw SystemError("reach the agent at", path.native());
  }
  std::string answer;
  std::array<char, 16 * kib> buffer{};
  while (const auto length = ::read(socket.get(), buffer.data(), buffer.size())) {
    if (length < 0 && errno == EAGAIN)
      throw Error("the agent at {} does not answer", path.native());
    if (length < 0 && errno == ECONNRESET) return std::nullopt;  // The agent just stopped.
    if (length < 0 && errno != EINTR) throw SystemError("read from the agent at", path.native());
    if (length > 0) answer.append(buffer.data(), length);
  }
  return parse_json(answer, "the answer of the agent at " + path.native()).get<NodeReport>();
}

ReportServer::ReportServer(fs::path state_dir, std::function<NodeReport()> report)
    : state_dir_(std::move(state_dir)), report_(std::move(report)) {
  keep_listening();
}

ReportServer::~ReportServer() {
  const auto path = report_socket(state_dir_);
  if (stamp_ && stamp_of(path) == stamp_) ::unlink(path.c_str());
}

bool ReportServer::keep_listening() {
  if (acceptor_ && stamp_of(report_socket(state_dir_))) return true;
  try {
    listen();
    unreachable_.end();
    return true;
  } catch (const std::exception& error) {
    unreachable_.begin(fmt::format(
        "commands cannot reach this agent, and will scan the machine directly: {}", error.what()));
    return false;
  }
}

void ReportServer::listen() {
  acceptor_.reset();
  make_directories(state_dir_);
  std::vector<Fd> listeners;
  const auto& socket = listeners.emplace_back(open_socket(SOCK_NONBLOCK));
  const auto path = report_socket(state_dir_);
  const auto staging = state_dir_ / fmt::format(".report-{:x}.sock", std::random_device{}());
  // Anyone who may enter the directory may connect, since the status page shows the same data.
  if (!with_address(socket, staging, ::bind) || ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::chmod(staging.c_str(), 0666) != 0 || ::rename(staging.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    ::unlink(staging.c_str());
    throw SystemError("listen on", path.native(), cause);
  }
  stamp_ = stamp_of(path);
  acceptor_.emplace(
      std::move(listeners), [this](const Fd& client) { answer(client); }, [](int) {});
}

void ReportServer::answer(const Fd& client) {
  set_socket_timeout(client, SO_SNDTIMEO, 1);
  try {
    const auto text = to_text(report_());
    ::send(client.get(), text.data(), text.size(), MSG_NOSIGNAL);
  } catch (const std::exception& error) {
    log::warn("cannot answer a command: {}", error.what());
  }
}

}  // namespace polydra::core
