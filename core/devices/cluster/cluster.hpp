#pragma once

#include <set>

#include "core/devices/cluster/claim_status.hpp"
#include "core/devices/cluster/resource_json.hpp"
#include "core/kube/discovery.hpp"
#include "core/model/claim.hpp"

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
  /// The pod is deleted or on another node. False if the agent merely may not read it.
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
  /// The pod that the Event is about. Without one, it is about the Node.
  std::optional<PodRef> pod{};
  /// Without one, the API server makes one up.
  std::string name{};
  TextMap annotations{};
};

/// What the work on claims needs from the API server.
class ClaimReader {
 public:
  virtual ~ClaimReader() = default;
  /// By name, whatever its UID. Nothing only if the server says that there is no such claim.
  virtual std::optional<Claim> claim(const ClaimRef& ref, const CallContext& call) = 0;
  /// Searches the whole cluster, which few credentials may. For claims whose name is lost.
  virtual std::optional<Claim> claim_by_uid(const std::string& uid, const CallContext& call) = 0;
  /// Which of the claim's requests each container of the named pod uses.
  virtual RequestsByContainer requests_in_pod(const ClaimRef& ref, const std::string& name,
                                              const CallContext& call) = 0;
};

/// The API server as one node's agent uses it, in model values. For any thread.
class Cluster final : public ClaimReader {
 public:
  Cluster(ApiClient& api, std::string node_name) : api_(api), node_name_(std::move(node_name)) {}

  [[nodiscard]] ApiClient& api() const { return api_; }
  [[nodiscard]] const std::string& node_name() const { return node_name_; }

  NodeInfo node(const CallContext& call);
  /// Returns nothing if the server refuses to tell.
  std::optional<KubernetesVersion> server_version(const CallContext& call);

  /// Returns false, and does nothing, if the Event's pod is gone.
  bool record(const Event& event, const CallContext& call);

  // The next two are optional. If the API server forbids one, it logs that once and does nothing.
  PodInfo pod(const std::string& namespace_name, const std::string& name, const CallContext& call);
  /// False if the agent lacks the permission, which it may be granted later.
  bool describe_devices(const ClaimRef& ref, const std::string& driver,
                        const std::vector<DeviceStatus>& statuses, const CallContext& call);

  std::optional<Claim> claim(const ClaimRef& ref, const CallContext& call) override;
  std::optional<Claim> claim_by_uid(const std::string& uid, const CallContext& call) override;
  RequestsByContainer requests_in_pod(const ClaimRef& ref, const std::string& name,
                                      const CallContext& call) override {
    return pod(ref.namespace_name, name, call).requests[ref.name];
  }

  /// The path and query that select this node's slices of the driver.
  std::string slices_path(const std::string& driver, const CallContext& call);
  std::vector<Slice> slices(const std::string& driver, const CallContext& call);

  enum class Write { real, dry_run };
  /// Creates the slice, or updates it if it has a UID. Returns what the server made of it.
  Slice write(const Slice& slice, const SliceOwner& owner, Write mode, const CallContext& call);
  void remove(const Slice& slice, const CallContext& call);

 private:
  std::string version(const CallContext& call);
  /// Rethrows an error that may be temporary. Otherwise logs its consequence, the first time only.
  void warn_once_if_permanent(const std::string& consequence, const ApiError& error);
  bool has_kubelet_credentials(const CallContext& call);
  /// Returns false if the authorizer refuses it, and throws at any other refusal.
  bool write_status(const std::string& claim_path, const nlohmann::json& claim,
                    const std::string& patch, const std::string& driver, const CallContext& call);
  /// Calls `use` with the served version, and again if that version turns out to be gone.
  template <class Use>
  auto with_version(const CallContext& call, const Use& use);

  ApiClient& api_;
  const std::string node_name_;
  Discovery discovery_{api_};
  std::mutex mutex_;
  std::set<std::string> warned_;
  std::optional<bool> kubelet_credentials_;
  /// By namespace and driver, since RBAC can grant the permission for each one separately.
  std::map<std::pair<std::string, std::string>, TimePoint> no_status_until_;
};

}  // namespace polydra::core
