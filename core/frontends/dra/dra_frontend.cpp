#include "core/frontends/dra/dra_frontend.hpp"

#include "core/base/text.hpp"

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

DraFrontend::DraFrontend(const FrontendParts& parts)
    : context_(parts.context),
      claims_(parts.claims),
      registration_(context_.config.kubernetes.kubelet_dir),
      publisher_(
          {context_.driver, context_.config.node_name, context_.config.on_unhealthy},
          context_.inventory, *context_.cluster,
          {[this] { return registration_.is_current(); }, [this] { return claims_.holdings(); }}) {
  const auto& kubernetes = context_.config.kubernetes;
  for (const auto& path : {kubernetes.registrar_dir, kubernetes.plugins_dir / context_.driver}) {
    parts.watcher.add(path, PathWatcher::Writes::ignore,
                      [wake = parts.wake](const auto&) { wake(); });
  }
}

bool DraFrontend::keep_open(bool needed) {
  if (server_ && (!needed || !server_->sockets().is_intact())) {
    server_.reset();
    registration_.set(false);
  }
  if (needed && !server_) start_server();
  if (!needed && !std::exchange(has_swept_, true)) remove_dead_sockets();
  return server_ && server_->sockets().sweep_others();
}

// The kubelet would go on trying those of an agent that was killed.
void DraFrontend::remove_dead_sockets() {
  const auto& kubernetes = context_.config.kubernetes;
  if (!stamp_of(kubernetes.plugins_dir / context_.driver)) return;
  try {
    std::ignore = SocketSlot(kubernetes, context_.driver).sweep_others();
  } catch (const RivalDriver&) {
    // They are alive, and another driver's.
  }
}

void DraFrontend::start_server() {
  const auto& config = context_.config;
  problem_.set(
      fmt::format("the kubelet has not registered it; is {} the directory that the kubelet "
                  "watches? If not, set kubernetes.kubelet_dir",
                  config.kubernetes.registrar_dir.native()));
  try {
    server_.emplace(
        config.kubernetes,
        PluginParts{context_.driver, config.node_name, claims_.service(), context_.inventory,
                    [this](const auto& refusal) { on_registration(refusal); },
                    [this] { return claims_.holdings(); }},
        accept_failure_);
    rival_socket_.set(std::nullopt);
  } catch (const Error& error) {
    const auto* rival = dynamic_cast<const RivalDriver*>(&error);
    rival_socket_.set(rival != nullptr ? std::optional(rival->socket()) : std::nullopt);
    problem_.set(error.what());
    throw;
  }
}

void DraFrontend::on_registration(const std::optional<std::string>& refusal) {
  if (refusal) {
    log::warn("{}: the kubelet refuses it: {}", context_.driver, *refusal);
    problem_.set("the kubelet refuses it: " + printable(*refusal));
  } else {
    log::info("{}: registered with the kubelet", context_.driver);
    problem_.set(std::nullopt);
  }
  registration_.set(!refusal);
  publisher_.wake();
}

std::vector<std::string> DraFrontend::problems() {
  std::vector<std::string> problems;
  for (const auto& problem : {accept_failure_.get(), problem_.get(), publisher_.problem()}) {
    if (problem) problems.push_back(*problem);
  }
  return problems;
}

}  // namespace polydra::core
