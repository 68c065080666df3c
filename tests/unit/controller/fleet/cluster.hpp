// Builds a cluster's objects as the API server would send them.
#pragma once

#include "controller/kubectl/fleet/nodes.hpp"
#include "controller/kubectl/fleet/phrases.hpp"
#include "controller/kubectl/fleet/rules.hpp"
#include "core/base/formats/yaml.hpp"
#include "unit/catch.hpp"

namespace polydra::controller::kubectl::fleet {

inline Json yaml(const std::string& text) { return core::Yaml::parse(text, "the test").to_json(); }

inline void check_words(const std::string& text, const std::vector<std::string>& expected) {
  for (const auto& words : expected) CHECK_THAT(text, Catch::Matchers::ContainsSubstring(words));
}

inline constexpr const char* acme = "acme.io";

/// All devices are the driver acme.io's, and each node's pool has the node's name.
struct TestCluster {
  std::map<std::string, Json> slices;
  std::map<std::string, std::vector<core::DeviceState>> states;
  std::map<std::string, Json> nodes;
  std::vector<Json> claims;
  Rules rules;
  Classes classes;
  std::vector<std::string> rule_notes;

  TestCluster() {
    for (const std::string unit : {"chip", "half"}) {
      Json spec;
      for (const auto& expression : {std::string("device.driver == 'acme.io'"),
                                     "device.attributes['acme.io'].unit == '" + unit + "'"})
        spec["selectors"].push_back({{"cel", {{"expression", expression}}}});
      classes.emplace(unit, DeviceClass::parse({{"spec", spec}}));
    }
  }

  Json& node(const std::string& name) {
    auto& object = nodes[name];
    if (object.is_null()) {
      object = yaml("{status: {conditions: [{type: Ready, status: 'True'}]}}");
      object["metadata"]["name"] = name;
    }
    return object;
  }

  /// c0 and on, in pairs. With `halves`, c0-0 and c0-1 overlap c0, and so on.
  TestCluster& chips(const std::string& at, int count, bool halves = false) {
    node(at);
    auto& slice = slices[at] = yaml(fmt::format(
        "{{metadata: {{labels: {{app.kubernetes.io/managed-by: polydra}}}}, spec: {{driver: "
        "acme.io, nodeName: {0}, pool: {{name: {0}, generation: 2}}, devices: []}}}}",
        at));
    for (int index = 0; index < count; ++index) {
      const auto chip = fmt::format("c{}", index);
      add(at, chip, chip, index,
          halves ? std::vector<std::string>{"0", "1"} : std::vector<std::string>());
      if (!halves) continue;
      for (const std::string half : {"0", "1"}) add(at, chip + "-" + half, chip, index, {half});
      slice["spec"]["sharedCounters"].push_back(
          yaml("{name: " + chip + ", counters: {'0': {value: '1'}, '1': {value: '1'}}}"));
    }
    return *this;
  }

  Json& device(const std::string& at, const std::string& name) {
    for (auto& one : slices.at(at)["spec"]["devices"]) {
      if (one["name"] == name) return one;
    }
    throw Error("the test has no device {}", name);
  }

  core::DeviceState& state(const std::string& at, const std::string& name) {
    return *std::ranges::find(states.at(at), name, &core::DeviceState::name);
  }

  /// As the agent would: "unhealthy" or "cordoned", for the chip and its halves.
  TestCluster& put_out(const std::string& at, const std::string& chip, const std::string& how) {
    for (auto& one : states.at(at)) {
      if (one.name != chip && !one.name.starts_with(chip + "-")) continue;
      if (how == "cordoned") one.cordon = {chip, "ana", "RMA 4711", 60};
      if (how == "unhealthy") one.health = how, one.reason = "no heartbeat", one.since = 120;
      device(at, one.name)["taints"].push_back(
          {{"key", "acme.io/" + how}, {"effect", "NoSchedule"}});
    }
    return *this;
  }

  TestCluster& withhold(const std::string& at, const std::string& name, core::Withheld why) {
    auto json = device(at, name);
    auto& devices = slices.at(at)["spec"]["devices"];
    devices.erase(std::find(devices.begin(), devices.end(), json));
    state(at, name).withheld = why;
    state(at, name).excluded = why == core::Withheld::excluded;
    if (why == core::Withheld::no_taints) state(at, name).unlisted = to_text(json);
    return *this;
  }

  /// `more` has further fields of each result.
  TestCluster& hold(const std::string& at, const std::vector<std::string>& names,
                    const std::string& pod, const std::string& more = "{}") {
    auto& claim = claims.emplace_back(yaml(fmt::format(
        "{{metadata: {{namespace: team, name: {0}-claim}}, status: {{reservedFor: [{{resource: "
        "pods, name: {0}}}]}}}}",
        pod)));
    for (const auto& name : names) {
      auto result = yaml(more);
      result.update({{"request", "r"}, {"driver", acme}, {"pool", at}, {"device", name}});
      claim["status"]["allocation"]["devices"]["results"].push_back(result);
    }
    return *this;
  }

  TestCluster& rule(const std::string& selector, const std::string& effect = "NoSchedule") {
    const auto object =
        yaml(fmt::format("{{metadata: {{name: rule-{}}}, spec: {{deviceSelector: {}, taint: {{key: "
                         "broken, effect: {}}}}}}}",
                         rules.size(), selector, effect));
    rules.push_back(eviction::TaintRule::parse_any_effect(object).value_or(eviction::TaintRule()));
    return *this;
  }

  std::vector<Pool> pools(States read = States::all) {
    std::vector<Pool> parsed;
    for (auto [name, slice] : slices) {
      if (!states[name].empty())
        slice["metadata"]["annotations"][core::device_states_annotation] =
            core::annotation_value(states[name]);
      parsed.push_back(parse_slice(slice, read));
    }
    std::vector<Allocation> allocations;
    for (const auto& claim : claims)
      std::ranges::move(allocations_in(claim), std::back_inserter(allocations));
    auto assembled = assemble_pools(std::move(parsed), std::move(allocations));
    rule_notes = apply_rules(rules, classes, assembled);
    return assembled;
  }

  [[nodiscard]] Nodes parsed_nodes() const {
    Nodes parsed;
    for (const auto& [name, object] : nodes) parsed.emplace(name, FleetNode::parse(object));
    return parsed;
  }

  TestCluster& plugin(const std::string& at, const std::string& resource, int total, int usable) {
    node(at)["status"]["capacity"][resource] = std::to_string(total);
    node(at)["status"]["allocatable"][resource] = std::to_string(usable);
    return *this;
  }

 private:
  void add(const std::string& at, const std::string& name, const std::string& chip, int index,
           const std::vector<std::string>& counters) {
    auto json = yaml(fmt::format(
        "{{name: {}, capacity: {{memory: {{value: 16Gi}}}}, attributes: {{unit: {{string: {}}}, "
        "product: {{string: x1}}, index: {{int: {}}}, pair: {{int: {}}}}}}}",
        name, name == chip ? "chip" : "half", index, index / 2));
    for (const auto& counter : counters) {
      json["consumesCounters"][0]["counterSet"] = chip;
      json["consumesCounters"][0]["counters"][counter]["value"] = "1";
    }
    slices[at]["spec"]["devices"].push_back(json);
    auto& added = states[at].emplace_back(core::DeviceState{name, "x1"});
    if (name != chip) added.secondary = true, added.chips = {chip};
  }
};

}  // namespace polydra::controller::kubectl::fleet
