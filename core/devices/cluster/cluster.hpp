#pragma once

#include <set>

#include "core/devices/cluster/claim_status.hpp"
#include "core/devices/cluster/resource_json.hpp"
#include "core/kube/api_client.hpp"
#include "core/kube/kubernetes_version.hpp"
#include "core/model/assignment.hpp"

namespace polydra::core {

struct NodeInfo {
  std::string uid;
  TextMap labels{};
};

struct PodInfo {
  std::string uid{};
  std::string address{};
  /// By the ResourceClaim's name.
  std::map<std::string, RequestsByContainer> requests{};
  /// Deleted or on another node, as opposed to hidden from us.
  bool gone = false;
};

struct PodRef {
  std::string namespace_name;
  std::string name;
};

struct Event {
  bool warning = false;
  std::string reason;
  std::string message;
  std::time_t time = 0;
  /// What it is about, if not the Node.
  std::optional<PodRef> pod{};
};

/// The API server as one node's agent uses it, in model values. For any thread.
class Cluster {
 public:
  Cluster(ApiClient& api, std::string node_name) : api_(api), node_name_(std::move(node_name)) {}

  [[nodiscard]] ApiClient& api() const { return api_; }
  [[nodiscard]] const std::string& node_name() const { return node_name_; }

  NodeInfo node(const CallContext& call);
  /// Nothing if the server will not say.
  std::optional<KubernetesVersion> server_version(const CallContext& call);

  /// Returns false, and does nothing, if the Event's pod is gone.
  bool record(const Event& event, const CallContext& call);

  // Each of these two is a courtesy: if it is forbidden, that is logged once and nothing is done.
  PodInfo pod(const std::string& namespace_name, const std::string& name, const CallContext& call);
  /// False if the agent lacks the permission, which it may be granted later.
  bool describe_devices(const ClaimRef& ref, const std::string& driver,
                        const std::vector<DeviceStatus>& statuses, const CallContext& call);

  /// By name, whatever its UID. Nothing only if the server says that there is no such claim.
  std::optional<Claim> claim(const ClaimRef& ref, const CallContext& call);
  /// Searches the whole cluster, which few credentials may. For claims whose name is lost.
  std::optional<Claim> claim_by_uid(const std::string& uid, const CallContext& call);

  /// The path and query that select this node's slices of the driver.
  std::string slices_path(const std::string& driver, const CallContext& call);
  std::vector<Slice> slices(const std::string& driver, const CallContext& call);

  enum class Write { real, dry_run };
  /// Creates the slice, or updates it if it has a UID. Returns what the server made of it.
  Slice write(const Slice& slice, const SliceOwner& owner, Write mode, const CallContext& call);
  void remove(const Slice& slice, const CallContext& call);

 private:
  std::string version(const CallContext& call);
  /// Rethrows an error that may be temporary. Otherwise logs what is lost, the first time only.
  void warn_once_of_loss(const std::string& loss, const ApiError& error);
  bool has_kubelet_credentials(const CallContext& call);
  /// Returns false if the authorizer refuses it, and throws at any other refusal.
  bool write_status(const std::string& claim_path, const nlohmann::json& claim,
                    const std::string& patch, const std::string& driver, const CallContext& call);
  /// Calls `use` with the served version, and again if that version turns out to be gone.
  template <class Use>
  auto with_version(const CallContext& call, const Use& use);

  ApiClient& api_;
  const std::string node_name_;
  std::mutex mutex_;
  std::string version_;
  std::set<std::string> losses_;
  std::optional<bool> kubelet_credentials_;
  /// By namespace and driver, since RBAC can grant the permission for each one separately.
  std::map<std::pair<std::string, std::string>, TimePoint> no_status_until_;
};

}  // namespace polydra::core
