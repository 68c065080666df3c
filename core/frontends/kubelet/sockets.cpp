#include "core/frontends/kubelet/sockets.hpp"

#include <absl/synchronization/mutex.h>
#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/server_context.h>

#include "core/kube/api_client.hpp"

namespace polydra::core {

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

}  // namespace polydra::core
