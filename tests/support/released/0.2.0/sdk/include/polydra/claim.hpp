// What a backend is told about a holder and its devices, as values that it may keep.
#pragma once

#include <polydra/backend.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace polydra {

enum class Mode : std::int32_t {
  dra = DRA_MODE_DRA,
  device_plugin = DRA_MODE_DEVICE_PLUGIN,
  standalone = DRA_MODE_STANDALONE,
};

struct ClaimedDevice {
  std::string hardware_id;
  std::string name;
  std::string request;
  bool admin = false;
  std::string share_id{};
  std::map<std::string, std::string> parameters{};
  std::map<std::string, std::string> share{};
  bool others_hold = false;
  /// In edits: prepare is still to come.
  bool unprepared = false;
};

struct Claim {
  std::string holder;
  Mode mode = Mode::dra;
  std::vector<ClaimedDevice> devices{};
  /// The hardware ids that other holders use, as dra_claim explains.
  std::vector<std::string> held{};

  /// The devices of each request, by the request's name. Points into this claim.
  [[nodiscard]] std::map<std::string, std::vector<const ClaimedDevice*>> requests() const {
    std::map<std::string, std::vector<const ClaimedDevice*>> requests;
    for (const auto& device : devices) requests[device.request].push_back(&device);
    return requests;
  }
};

struct Usage {
  std::string hardware_id;
  std::string holder;
  std::string address;
};

/// The items of a list setting or parameter.
inline std::vector<std::string> list_items(const std::string& list) {
  std::vector<std::string> items;
  for (std::size_t start = 0; start < list.size();) {
    const auto comma = list.find(',', start);
    const auto end = comma == std::string::npos ? list.size() : comma;
    items.push_back(list.substr(start, end - start));
    start = end + 1;
  }
  return items;
}

namespace detail {

inline std::map<std::string, std::string> copy(const dra_pair* pairs, std::size_t count) {
  std::map<std::string, std::string> map;
  for (const auto& pair : std::span(pairs, count)) map.emplace(pair.key, pair.value);
  return map;
}

inline Claim copy(const dra_claim& source) {
  Claim claim{.holder = source.holder, .mode = static_cast<Mode>(source.mode)};
  for (const auto* device : std::span(source.devices, source.device_count)) {
    claim.devices.push_back({.hardware_id = device->hardware_id,
                             .name = device->name,
                             .request = device->request,
                             .admin = (device->flags & DRA_CLAIMED_ADMIN) != 0,
                             .share_id = device->share_id,
                             .parameters = copy(device->parameters, device->parameter_count),
                             .share = copy(device->share, device->share_count),
                             .others_hold = (device->flags & DRA_CLAIMED_OTHERS_HOLD) != 0,
                             .unprepared = (device->flags & DRA_CLAIMED_UNPREPARED) != 0});
  }
  if (DRA_HAS(dra_claim, &source, held_count)) {
    claim.held.assign(source.held, source.held + source.held_count);
  }
  return claim;
}

}  // namespace detail
}  // namespace polydra
