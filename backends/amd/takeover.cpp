#include "takeover.hpp"

#include <nlohmann/json.hpp>
#include <polydra/common/files.hpp>
#include <polydra/common/text.hpp>

namespace polydra::amd {
namespace {

// AMD's driver names a partition after its nodes, which one that is made on demand cannot be.
std::string current_name(const std::string& name, const Machine& machine, const Host& host) {
  for (const auto& offer : machine.offers) {
    if (offer.exists && offer.partition.name() == name) return offer.name;
  }
  host.warn("a claim of AMD's driver holds " + common::quote(name) +
            ", which is none of this machine's devices; if its pod still runs, drain the node, or "
            "its GPU may be given to another");
  return name;
}

void adopt_claim(const std::string& uid, const nlohmann::json& devices, const Machine& machine,
                 const Host& host, AdoptionSink out) {
  out.holder(uid);
  for (const auto& device : devices) {
    out.device(current_name(device.at("device_name").get<std::string>(), machine, host),
               device.at("request_names").at(0).get<std::string>());
    for (const auto& id : device.at("cdi_device_ids").get<std::vector<std::string>>()) {
      if (id.ends_with("=common")) {
        out.shared_cdi_id(id, "k8s.gpu.amd.com-gpu_common.yaml");
      } else {
        out.cdi_id(id, "k8s.gpu.amd.com-gpu_" + uid + ".yaml");
      }
    }
  }
}

}  // namespace

void adopt_claims(const Machine& machine, const Host& host, AdoptionSink out) {
  const auto path = host.plugin_dir() / "checkpoint.json";
  const auto text = host.plugin_dir().empty() ? std::nullopt : common::read_file(path);
  if (!text) return;
  try {
    const auto claims =
        nlohmann::json::parse(*text).at("v1").value("preparedClaims", nlohmann::json::object());
    for (const auto& claim : claims.items())
      adopt_claim(claim.key(), claim.value(), machine, host, out);
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error("the checkpoint " + path.string() + " of AMD's driver is corrupt (" +
                             error.what() + "); drain the node, and delete that file");
  }
}

}  // namespace polydra::amd
