#include "core/kubelet/plugin_server.hpp"

#include <absl/synchronization/mutex.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

namespace polydra::core {
namespace {

constexpr int max_request_size = 1 << 20;

void start_grpc() {
  // Debian builds Abseil with this debugging aid on, which records every lock that gRPC takes.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // For good, so that gRPC's threads are not torn down and rebuilt as drivers come and go.
  grpc_init();
}

}  // namespace

PluginServer::PluginServer(const KubernetesConfig& config, const PluginParts& parts)
    : sockets_(config, parts.driver),
      services_(make_services(parts, sockets_.dra_socket(), stop_.get_token(), calls_)) {
  static std::once_flag once;
  std::call_once(once, start_grpc);
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(max_request_size);
  for (const auto& path : sockets_.binding_paths()) {
    builder.AddListeningPort("unix:" + url_encoded(path.native()),
                             grpc::InsecureServerCredentials());
  }
  for (const auto& service : services_) builder.RegisterService(service.get());
  server_ = builder.BuildAndStart();
  if (!server_) throw Error("cannot listen on {}", sockets_.dra_socket().native());
  sockets_.reveal();
}

PluginServer::~PluginServer() {
  sockets_.withdraw();
  stop_.request_stop();
  // A long deadline alone would also wait for every idle client to hang up.
  { const std::lock_guard drained(calls_); }
  server_->Shutdown(std::chrono::system_clock::now() + 250ms);
}

}  // namespace polydra::core
