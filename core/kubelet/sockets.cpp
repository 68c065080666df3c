#include "core/kubelet/sockets.hpp"

#include <absl/synchronization/mutex.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "core/kube/api_client.hpp"

namespace polydra::core {
namespace {

constexpr int max_request_size = 1 << 20;

void start_grpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Debian builds Abseil with this debugging aid on, which records every lock that gRPC takes.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // For good, so that gRPC's threads are not torn down and rebuilt as drivers come and go.
    grpc_init();
  });
}

std::string address_of(const fs::path& socket) { return "unix:" + url_encoded(socket.native()); }

}  // namespace

std::unique_ptr<grpc::Server> start_server(
    const std::vector<fs::path>& sockets,
    const std::vector<std::shared_ptr<grpc::Service>>& services) {
  start_grpc();
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(max_request_size);
  // With the default of two, a thread is started for most calls and ended after them.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 3);
  // Its pings measure a network, and these sockets have none.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  for (const auto& socket : sockets) {
    builder.AddListeningPort(address_of(socket), grpc::InsecureServerCredentials());
  }
  for (const auto& service : services) builder.RegisterService(service.get());
  return builder.BuildAndStart();
}

std::shared_ptr<grpc::Channel> open_channel(const fs::path& socket) {
  start_grpc();
  grpc::ChannelArguments arguments;
  // Or a new channel would inherit the back-off of one that failed.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  arguments.SetMaxReceiveMessageSize(16 * mib);
  return grpc::CreateCustomChannel(address_of(socket), grpc::InsecureChannelCredentials(),
                                   arguments);
}

TimePoint deadline_of(const grpc::ServerContext& context) {
  return after(std::min<Duration>(context.deadline() - std::chrono::system_clock::now(), 1h));
}

std::chrono::system_clock::time_point to_grpc_deadline(TimePoint deadline) {
  return std::chrono::system_clock::now() + (deadline - Clock::now());
}

}  // namespace polydra::core
