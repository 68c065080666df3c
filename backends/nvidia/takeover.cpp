#include "nvidia/takeover.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <polydra/common/files.hpp>

#include "nvidia/driver/procfs.hpp"

namespace polydra::nvidia {
namespace {

using Json = nlohmann::json;

/// Null if it is absent, so that it can be iterated.
Json member(const Json& object, const char* name) {
  return object.is_object() ? object.value(name, Json()) : Json();
}

void add_allocation(OldDevice& device, const Json& claim) {
  const auto allocation = member(member(claim, "status"), "allocation");
  for (const auto& result : member(member(allocation, "devices"), "results")) {
    if (result.at("device") != device.name || result.at("request") != device.request) continue;
    device.admin = member(result, "adminAccess") == true;
    if (result.contains("shareID")) device.share_id = result.at("shareID").get<std::string>();
  }
}

OldDevice read_old_device(const Json& prepared, const Json& config_state) {
  const auto mig = member(prepared, "mig");
  const auto& entry = mig.is_null() ? prepared.at("gpu") : mig;
  const auto& answer = entry.at("device");
  OldDevice device{.name = answer.at("DeviceName").get<std::string>(),
                   .request = answer.at("Requests").at(0).get<std::string>(),
                   .cdi_ids = answer.at("CDIDeviceIDs").get<std::vector<std::string>>(),
                   .has_time_slice = member(config_state, "timeSliceApplied") == true};
  if (mig.is_null()) {
    device.gpu = entry.at("info").at("uuid").get<std::string>();
  } else if (const auto concrete = member(entry, "concrete"); !concrete.is_null()) {
    device.gpu = concrete.at("parentUUID").get<std::string>();
    device.gpu_instance = concrete.at("giId").get<std::uint32_t>();
    device.was_made_on_demand = concrete.at("migUUID") == device.gpu;
  }
  return device;
}

/// Returns what keeps the claim from being adopted, or null.
const char* read_old_claim(const Json& claim, std::vector<OldDevice>& devices) {
  for (const auto& group : member(claim, "preparedDevices")) {
    const auto config_state = member(group, "configState");
    const auto daemon = member(config_state, "mpsControlDaemonID");
    if (daemon.is_string() && !daemon.get<std::string>().empty()) return "it uses MPS";
    for (const auto& prepared : member(group, "devices")) {
      if (!member(prepared, "vfio").is_null()) return "it passes a GPU to a virtual machine";
      auto& device = devices.emplace_back(read_old_device(prepared, config_state));
      add_allocation(device, claim);
      const auto is_shared_spec = [](const auto& id) {
        return id.find("/claim=") == std::string::npos;
      };
      if (std::ranges::any_of(device.cdi_ids, is_shared_spec))
        return "a release before 25.12 has prepared it";
    }
  }
  return nullptr;
}

// A GPU's minor number, and so its name, may have changed since the old driver listed it.
std::string current_name(const OldDevice& device, const Machine& machine,
                         const Settings& settings) {
  const auto* gpu = machine.find(device.gpu);
  for (const auto& offer : gpu != nullptr ? offers_of(*gpu, settings) : std::vector<Offer>()) {
    const bool is_same =
        offer.is_mig() ? offer.instance != nullptr && offer.instance->id == device.gpu_instance
                       : !device.gpu_instance;
    if (is_same) return offer.name();
  }
  return device.name;
}

}  // namespace

bool OldClaims::has_time_slice(const std::string& gpu) const {
  return std::ranges::any_of(adoptable, [&](const auto& claim) {
    return std::ranges::any_of(claim.second, [&](const OldDevice& device) {
      return device.gpu == gpu && device.has_time_slice;
    });
  });
}

OldClaims parse_checkpoint(const std::string& text, const std::string& boot_id) {
  const auto document = Json::parse(text);
  const auto& version = document.contains("v2") ? document.at("v2") : document.at("v1");
  const auto boot = member(version, "nodeBootID");
  OldClaims claims;
  if (boot.is_string() && boot != boot_id) return claims;
  const auto prepared = member(version, "preparedClaims");
  for (const auto& claim : prepared.items()) {
    std::vector<OldDevice> devices;
    if (const char* obstacle = read_old_claim(claim.value(), devices)) {
      claims.refusals.push_back(fmt::format(
          "claim {} of NVIDIA's driver is not adopted, because {}; it keeps its devices, but its "
          "containers may not restart, so replace its pods",
          claim.key(), obstacle));
    } else if (!devices.empty()) {
      claims.adoptable[claim.key()] = std::move(devices);
    }
  }
  return claims;
}

OldClaims read_old_claims(const Host& host) {
  if (host.plugin_dir().empty()) return {};
  const auto path = host.plugin_dir() / "checkpoint.json";
  const auto text = common::read_file(path);
  try {
    return text ? parse_checkpoint(*text, boot_id(host)) : OldClaims();
  } catch (const Json::exception& error) {
    throw std::runtime_error(
        fmt::format("the checkpoint {} of NVIDIA's driver is corrupt ({}); drain the node, and "
                    "delete that file",
                    path.string(), error.what()));
  }
}

void adopt_claims(const OldClaims& claims, const Machine& machine, const Settings& settings,
                  AdoptionSink out) {
  for (const auto& [uid, devices] : claims.adoptable) {
    out.holder(uid);
    for (const auto& device : devices) {
      out.device(current_name(device, machine, settings), device.request, device.admin);
      if (device.share_id) out.share(*device.share_id);
      for (const auto& id : device.cdi_ids)
        out.cdi_id(id, fmt::format("{}-claim_{}.yaml", id.substr(0, id.find('/')), uid));
    }
  }
}

}  // namespace polydra::nvidia
