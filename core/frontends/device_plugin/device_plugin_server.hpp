#pragma once

#include <shared_mutex>

#include "core/devices/inventory/snapshot.hpp"
#include "core/frontends/device_plugin/allocator.hpp"
#include "core/frontends/kubelet/grpc.hpp"

namespace polydra::core {

// What a device plugin tells the kubelet that it has.

struct PluginOffer {
  std::string name;
  /// The device plugin API has no other way to keep a device from being allocated.
  bool healthy = false;
  std::optional<std::int64_t> numa_node{};
  bool operator==(const PluginOffer&) const = default;
};

/// By resource name. Only primary devices, since the kubelet cannot be told that devices overlap.
/// A shared device is offered as replicas. A device that `dra_claims` hold or overlap is unhealthy.
std::map<std::string, std::vector<PluginOffer>> plugin_offers(
    const Snapshot& snapshot, const std::string& usual_resource, const Holdings& held = {},
    const std::vector<Record>& dra_claims = {});

struct DevicePluginParts {
  fs::path directory;
  std::string resource;
  /// The resource name of the devices that name none of their own.
  std::string usual_resource;
  Allocator& allocator;
  Inventory& inventory;
  AcceptFailure& accept_failure;
};

/// Serves one resource to the kubelet for as long as it exists. Its destructor waits for calls in
/// flight.
class DevicePluginServer {
 public:
  /// Throws unless the kubelet has registered it.
  explicit DevicePluginServer(DevicePluginParts parts);
  ~DevicePluginServer();

  /// Returns false once the kubelet has restarted, and so forgotten it.
  [[nodiscard]] bool is_registered() const;

 private:
  void register_with_kubelet() const;
  void shut_down();

  const DevicePluginParts parts_;
  const fs::path socket_;
  std::optional<FileStamp> kubelet_stamp_;
  std::optional<FileStamp> own_stamp_;
  std::stop_source stop_;
  std::shared_mutex calls_;
  std::shared_ptr<grpc::Service> service_;
  std::optional<GrpcServer> server_;
};

}  // namespace polydra::core
