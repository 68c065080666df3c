#include "core/frontends/kubelet/grpc.hpp"

#include <absl/synchronization/mutex.h>
#include <fcntl.h>
#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/server_posix.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/base/error.hpp"
#include "core/base/log.hpp"
#include "core/kube/api_client.hpp"

namespace polydra::core {
namespace {

constexpr int max_request_size = 1 << 20;

Fd listen_on(const fs::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path)
    throw SystemError("listen on", path.native(), ENAMETOOLONG);
  path.native().copy(address.sun_path, path.native().size());
  remove_file(path);
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || ::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    throw SystemError("listen on", path.native());
  }
  return socket;
}

std::unique_ptr<grpc::Server> build_server(
    const std::vector<std::shared_ptr<grpc::Service>>& services) {
  start_grpc();
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(max_request_size);
  // These pings measure a network's bandwidth, and these sockets have none.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  for (const auto& service : services) builder.RegisterService(service.get());
  auto server = builder.BuildAndStart();
  if (!server) throw Error("cannot start a gRPC server for the kubelet");
  return server;
}

}  // namespace

void start_grpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Debian builds Abseil with this debugging aid on, which records every lock that gRPC takes.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // This is never undone, so that gRPC's threads are not torn down and rebuilt as drivers come
    // and go.
    grpc_init();
  });
}

std::shared_ptr<grpc::Channel> open_channel(const fs::path& socket) {
  start_grpc();
  grpc::ChannelArguments arguments;
  // Without this, a new channel would inherit the back-off of one that failed.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  arguments.SetMaxReceiveMessageSize(16 * mib);
  return grpc::CreateCustomChannel("unix:" + url_encoded(socket.native()),
                                   grpc::InsecureChannelCredentials(), arguments);
}

TimePoint deadline_of(const grpc::ServerContext& context) {
  return after(std::min<Duration>(context.deadline() - std::chrono::system_clock::now(), 1h));
}

std::chrono::system_clock::time_point to_grpc_deadline(TimePoint deadline) {
  return std::chrono::system_clock::now() + (deadline - Clock::now());
}

GrpcServer::GrpcServer(const std::vector<fs::path>& sockets,
                       const std::vector<std::shared_ptr<grpc::Service>>& services,
                       AcceptFailure& failure)
    : failure_(failure) {
  std::vector<Fd> listeners;
  listeners.reserve(sockets.size());
  for (const auto& path : sockets) listeners.push_back(listen_on(path));
  server_ = build_server(services);
  acceptor_.emplace(
      std::move(listeners), [this](Fd connection) { serve(std::move(connection)); },
      [this](int code) {
        const SystemError error("accept", "the kubelet's connections", code);
        if (!failure_.set(error.what())) log::warn("{}; retrying", error.what());
      });
}

GrpcServer::~GrpcServer() {
  acceptor_.reset();
  failure_.set(std::nullopt);
  server_->Shutdown(to_grpc_deadline(after(250ms)));
}

void GrpcServer::serve(Fd connection) {
  if (failure_.set(std::nullopt)) log::info("the kubelet's connections are accepted again");
  ::fcntl(connection.get(), F_SETFL, O_NONBLOCK);
  grpc::AddInsecureChannelFromFd(server_.get(), connection.release());
}

}  // namespace polydra::core
