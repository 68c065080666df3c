#include "core/devices/publish/scheduler_bugs.hpp"

#include <fmt/core.h>

namespace polydra::core {
namespace {

bool is_between(const KubernetesVersion& version, const KubernetesVersion& first,
                const KubernetesVersion& fixed) {
  return first <= version && version < fixed;
}

}  // namespace

std::optional<SchedulerBug> counter_panic(const std::optional<KubernetesVersion>& version) {
  if (version && !is_between(*version, {1, 35, 0}, {1, 35, 6}) &&
      !is_between(*version, {1, 36, 0}, {1, 36, 2})) {
    return std::nullopt;
  }
  const auto cause =
      version ? fmt::format("shared counters can crash the scheduler of Kubernetes {}",
                            version_text(*version))
              : "the API server's /version names no release, and shared counters can crash the "
                "scheduler of some releases";
  return SchedulerBug{
      cause +
          " (Kubernetes issue 138882), so none are published, and partitions and other "
          "secondary devices are not offered",
      version ? "Upgrade the control plane to 1.35.6, 1.36.2 or later."
              : "Let the agent's credentials get /version, as Kubernetes does by default."};
}

std::vector<SchedulerBug> counter_bugs(const KubernetesVersion& version, std::size_t drivers) {
  const auto scheduler = "the scheduler of Kubernetes " + version_text(version);
  std::vector<SchedulerBug> bugs{
      {scheduler + " never gives admin access to a busy device that has shared counters "
                   "(Kubernetes issue 140729)",
       "No release is known to fix this. Ask for admin access to free devices only, or monitor "
       "through the agent's metrics."}};
  if (version < KubernetesVersion{1, 36, 3}) {
    bugs.push_back({scheduler + " can leave a claim with matchAttribute Pending although devices "
                                "with shared counters fit it (Kubernetes issue 140436)",
                    "Upgrade the control plane to 1.36.3 or later. Until then, pick the devices by "
                    "a selector, or turn off the backend's partitions if it has such a setting."});
  }
  if (drivers > 1 && is_between(version, {1, 35, 0}, {1, 36, 4})) {
    bugs.push_back({scheduler + " confuses the shared counters of this node's drivers, so a pod "
                                "that asks for devices of two can get some that are in use, and "
                                "never start (Kubernetes issue 140434)",
                    "Upgrade the control plane to 1.36.4 or later. Until then, let each pod use "
                    "one of these drivers."});
  }
  if (is_between(version, {1, 35, 0}, {1, 36, 0})) {
    bugs.push_back({scheduler + " weighs every node's shared counters for every node, so it slows "
                                "down in a large cluster, and one node's incomplete pool holds up "
                                "all claims with allocationMode: All",
                    "Upgrade the control plane to 1.36.2 or later, or turn off the feature gate "
                    "DRAPartitionableDevices."});
  }
  return bugs;
}

std::optional<SchedulerBug> sharing_bug(const KubernetesVersion& version) {
  if (version >= KubernetesVersion{1, 35, 0}) return std::nullopt;
  return SchedulerBug{
      fmt::format("the scheduler of Kubernetes {} uses only the first of a node's shared devices, "
                  "and crashes at a request for more of them than the node has (Kubernetes issue "
                  "133705)",
                  version_text(version)),
      "Upgrade the control plane, or turn off the feature gate DRAConsumableCapacity, so that "
      "shares are offered as replicas."};
}

}  // namespace polydra::core
