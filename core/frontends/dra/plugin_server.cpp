#include "core/frontends/dra/plugin_server.hpp"

namespace polydra::core {

PluginServer::PluginServer(const KubernetesConfig& config, const PluginParts& parts,
                           AcceptFailure& accept_failure)
    : sockets_(config, parts.driver),
      services_(make_services(parts, sockets_.dra_socket(), stop_.get_token(), calls_)),
      server_(sockets_.binding_paths(), services_, accept_failure) {
  sockets_.reveal();
}

PluginServer::~PluginServer() {
  sockets_.withdraw();
  stop_.request_stop();
  // Giving the server's shutdown more time would also wait for every idle client to hang up.
  const std::lock_guard drained(calls_);
}

}  // namespace polydra::core
