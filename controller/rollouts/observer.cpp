#include "controller/rollouts/observer.hpp"

namespace polydra::controller {

std::optional<ReadyAgent> ReadyAgent::parse(const Json& object) {
  if (!is_condition_true(object, "Ready")) return std::nullopt;
  return ReadyAgent{text_of(member(object, "spec"), "nodeName")};
}

void Observer::begin_pass() {
  with_agent_.clear();
  for (const auto& agent : agents_.all()) with_agent_.insert(agent.second->node_name);
  for (auto entry = sightings_.begin(); entry != sightings_.end();)
    entry = std::exchange(entry->second.recent, false) ? std::next(entry) : sightings_.erase(entry);
}

Observation Observer::observe(const Node& node, Reported reported, bool needs_agent,
                              Duration settle_time) {
  if (!node.ready || (needs_agent && !with_agent_.contains(node.meta.name)))
    return {std::move(reported)};
  const auto said = node.boot_id + " " + reported.text(Part::driver);
  auto& sighting = sightings_[node.meta.uid];
  if (sighting.said != said) sighting = {said, Clock::now()};
  sighting.recent = true;
  const bool settled = Clock::now() >= sighting.since + settle_time;
  if (!settled) loop_.again_at(sighting.since + settle_time);
  return {std::move(reported), settled};
}

}  // namespace polydra::controller
