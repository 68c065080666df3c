#include "core/kubelet/plugin_server.hpp"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

namespace polydra::core {
namespace {

constexpr int max_request_size = 1 << 20;

}  // namespace

PluginServer::PluginServer(const KubernetesConfig& config, const PluginParts& parts)
    : sockets_(config, parts.driver),
      services_(make_services(parts, sockets_.dra_socket(), stop_.get_token(), calls_)) {
  // Keeps gRPC's own threads and tables from being torn down and rebuilt as drivers come and go.
  [[maybe_unused]] static const bool initialised = (grpc_init(), true);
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
