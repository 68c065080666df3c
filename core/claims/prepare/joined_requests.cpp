#include "core/claims/prepare/joined_requests.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace polydra::core {

bool is_from_limits(const std::string& request) {
  const auto words = split(request, '-');
  return words.size() == 4 && words[0] == "container" && parse_int(words[1]) &&
         words[2] == "request" && parse_int(words[3]);
}

std::vector<OpaqueConfig> joining_configs(const RequestsByContainer& containers,
                                          const std::string& driver) {
  std::map<std::string, std::set<std::string>> fewest;
  for (const auto& [container, requests] : containers) {
    for (const auto& request : requests) {
      auto& known = fewest.try_emplace(request, requests).first->second;
      if (requests.size() < known.size()) known = requests;
    }
  }
  std::vector<OpaqueConfig> configs;
  for (auto& [request, others] : fewest) {
    others.erase(request);
    if (others.empty()) continue;
    const GivenValue list{.shape = GivenValue::Shape::list,
                          .items = {others.begin(), others.end()}};
    configs.push_back({.requests = {request},
                       .driver = driver,
                       .parameters = std::map<std::string, GivenValue>{{with_requests_key, list}}});
  }
  return configs;
}

std::vector<HoldingPart> parts_of(const ClaimDevices& holding) {
  // The empty name stands for the requests that are joined to none.
  std::map<std::string, std::vector<std::string>> members;
  for (const auto& device : holding.devices) {
    const auto others = device.parameters.find(with_requests_key);
    if (others == device.parameters.end()) {
      members[""].push_back(device.request);
    } else {
      members[device.request] = split(others->second + "," + device.request, ',');
    }
  }
  std::vector<HoldingPart> parts;
  for (const auto& [joined, requests] : members) {
    HoldingPart part{{holding.holder, {}, holding.with_others, holding.mode, holding.unprepared}};
    for (std::size_t i = 0; i < holding.devices.size(); ++i) {
      if (std::ranges::count(requests, holding.devices[i].request) == 0) continue;
      auto& device = part.holding.devices.emplace_back(holding.devices[i]);
      const bool own = joined.empty() || device.request == joined;
      part.positions.push_back(own ? std::optional(i) : std::nullopt);
      if (!own) device.request = joined;
      device.parameters.erase(with_requests_key);
    }
    parts.push_back(std::move(part));
  }
  return parts;
}

ClaimEdits edits_by_part(const ClaimDevices& holding,
                         const std::function<ClaimEdits(const ClaimDevices&)>& ask) {
  ClaimEdits all{std::vector<Edits>(holding.devices.size())};
  for (const auto& part : parts_of(holding)) {
    auto edits = ask(part.holding);
    for (std::size_t i = 0; i < part.positions.size(); ++i) {
      if (const auto position = part.positions[i])
        all.devices[*position] = std::move(edits.devices.at(i));
    }
    all.requests.merge(edits.requests);
  }
  return all;
}

}  // namespace polydra::core
