#pragma once

#include "core/base/clock.hpp"
#include "core/base/guarded.hpp"
#include "core/frontends/device_plugin/device_plugin_server.hpp"
#include "core/frontends/frontend.hpp"

namespace polydra::core {

/// Keeps a device plugin registered for each of the driver's resource names.
class DevicePluginFrontend final : public Frontend {
 public:
  explicit DevicePluginFrontend(const FrontendParts& parts);

  void set_role(Role role) override;
  void devices_changed() override { worker_.wake(); }
  void scanned() override { worker_.wake(); }
  std::vector<std::string> problems() override;
  void stop_offering() override;

 private:
  TimePoint step();
  void serve(const std::string& resource);

  const DriverContext& context_;
  Allocator allocator_;
  std::atomic<Role> role_ = Role::none;
  Guarded<std::vector<std::string>> problems_{{"it is not registered with the kubelet yet"}};
  AcceptFailure accept_failure_;

  // Only the worker uses these.
  std::string usual_resource_;
  std::map<std::string, DevicePluginServer> servers_;
  Backoff retry_{50ms, 5s};
  Worker worker_;
};

}  // namespace polydra::core
