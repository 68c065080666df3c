#pragma once

#include "controller/rollouts/assessment.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller {

/// An agent's pod that is ready, from one of the configs' DaemonSets.
struct ReadyAgent {
  std::string node_name;

  static Watched watched() {
    return {resources::pods.with("spec{nodeName} status{conditions[type=Ready]{type status}}"),
            label_query("polydra.dev/config,app.kubernetes.io/component=agent"), true};
  }
  static std::optional<ReadyAgent> parse(const Json& object);
  bool operator==(const ReadyAgent&) const = default;
};

/// Tells how long each node has said the same. It is all in memory: a new leader just waits again.
class Observer {
 public:
  explicit Observer(Reconciler& loop) : loop_(loop) {}

  void begin_pass();
  Observation observe(const Node& node, Reported reported, bool needs_agent, Duration settle_time);

 private:
  struct Sighting {
    std::string said;
    TimePoint since;
    bool recent = true;
  };

  Reconciler& loop_;
  const Cache<ReadyAgent>& agents_ = loop_.follow<ReadyAgent>();
  std::set<std::string> with_agent_;
  std::map<std::string, Sighting> sightings_;
};

}  // namespace polydra::controller
