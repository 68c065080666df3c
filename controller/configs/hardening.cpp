#include "controller/configs/hardening.hpp"

#include "controller/configs/accelerator_config.hpp"

namespace polydra::controller {
namespace {

void refuse_if(bool contradicts, std::string_view field, std::string_view need,
               std::string_view fix = "remove it") {
  if (!contradicts) return;
  throw InvalidSpec("{} needs {}, which a hardened release does not give; {}", field, need, fix);
}

bool names_loopback(std::string_view address) {
  return address.starts_with("localhost:") || address.starts_with("127.") ||
         address.starts_with("[::1]:");
}

}  // namespace

void harden(const Json& spec, AgentSpec& agent) {
  const auto& hardened = member(spec, "hardened");
  agent.certificate_secret = text_of(hardened, "certificateSecret");
  if (agent.certificate_secret.empty())
    throw InvalidSpec("the controller's configs.defaults has hardened, but no certificateSecret");

  refuse_if(bool_of(spec, "hostNetwork"), "hostNetwork", "the host's network");
  refuse_if(bool_of(spec, "privileged"), "privileged", "a privileged container");
  auto& tpu = agent.backends["tpu"];
  for (const std::string key : {"tune_network", "allow_unsafe_interrupts"}) {
    refuse_if(bool_of(tpu, "enabled") && bool_of(tpu, key), "backends.tpu." + key,
              "writable kernel settings", "remove it, and make the setting on the nodes");
    tpu[key] = false;
  }
  if (const auto& tt = agent.backends["tt"]; bool_of(tt, "enabled")) {
    const auto reset = text_of(tt, "reset");
    refuse_if(!reset.empty() && reset != "never", "backends.tt.reset", "a privileged container");
    refuse_if(names_loopback(text_of(tt, "fabric_address")),
              "a loopback address in backends.tt.fabric_address", "the host's network",
              "remove it, and set TT_FABRIC_ADDRESS to $(NODE_IP):PORT in env");
  }
  for (const auto& variable : items_of(spec, "env")) {
    const auto name = text_of(variable, "name");
    if (name == "POLYDRA_METRICS_AUTHENTICATION" || name.starts_with("POLYDRA_METRICS_TLS_")) {
      throw InvalidSpec(
          "env sets {}, which would override how a hardened release protects the metrics port; "
          "remove it",
          name);
    }
  }
  for (const auto& [key, value] : text_map_of(hardened, "podSelector")) {
    const auto given = agent.pod_labels.try_emplace(key, value).first;
    if (given->second != value) {
      throw InvalidSpec(
          "podLabels changes {}, by which the hardened release's NetworkPolicy finds its agents; "
          "remove it",
          key);
    }
  }
}

}  // namespace polydra::controller
