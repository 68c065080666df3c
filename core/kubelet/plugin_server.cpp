#include "core/kubelet/plugin_server.hpp"

#include <grpcpp/server.h>

#include "core/kubelet/sockets.hpp"

namespace polydra::core {

PluginServer::PluginServer(const KubernetesConfig& config, const PluginParts& parts)
    : sockets_(config, parts.driver),
      services_(make_services(parts, sockets_.dra_socket(), stop_.get_token(), calls_)),
      server_(start_server(sockets_.binding_paths(), services_)) {
  if (!server_) throw Error("cannot listen on {}", sockets_.dra_socket().native());
  sockets_.reveal();
}

PluginServer::~PluginServer() {
  sockets_.withdraw();
  stop_.request_stop();
  // A long deadline alone would also wait for every idle client to hang up.
  { const std::lock_guard drained(calls_); }
  server_->Shutdown(to_grpc_deadline(after(250ms)));
}

}  // namespace polydra::core
