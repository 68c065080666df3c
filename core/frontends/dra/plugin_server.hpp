#pragma once

#include "core/frontends/dra/services.hpp"
#include "core/frontends/dra/socket_slot.hpp"
#include "core/frontends/kubelet/grpc_server.hpp"

namespace polydra::core {

/// Serves one driver to the kubelet for as long as it exists. Its destructor waits for calls in
/// flight.
class PluginServer {
 public:
  PluginServer(const KubernetesConfig& config, const PluginParts& parts,
               AcceptFailure& accept_failure);
  ~PluginServer();

  [[nodiscard]] const SocketSlot& sockets() const { return sockets_; }

 private:
  SocketSlot sockets_;
  std::stop_source stop_;
  std::shared_mutex calls_;
  std::vector<std::shared_ptr<grpc::Service>> services_;
  GrpcServer server_;
};

}  // namespace polydra::core
