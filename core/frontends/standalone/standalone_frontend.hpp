#pragma once

#include "core/base/guarded.hpp"
#include "core/claims/cdi/spec.hpp"
#include "core/devices/inventory/snapshot.hpp"
#include "core/frontends/frontend.hpp"

namespace polydra::core {

// What a container may ask for by name where there is no Kubernetes.

struct NamedSet {
  std::string name;
  std::vector<std::string> devices{};
};

/// Each usable device, each group that is usable as a whole, and "all": the usable primary devices.
/// None splits an all-or-nothing group. Whether a set makes sense is still the backend's to say.
std::vector<NamedSet> named_sets(const Snapshot& snapshot);

fs::path standalone_spec(const fs::path& cdi_dir, const std::string& driver);

/// Keeps one CDI spec of all the driver's devices current, for a runtime without Kubernetes.
class StandaloneFrontend final : public Frontend {
 public:
  explicit StandaloneFrontend(const FrontendParts& parts);

  void set_role(Role role) override;
  void devices_changed() override { worker_.wake(); }
  void scanned() override { worker_.wake(); }
  std::vector<std::string> problems() override { return problems_.get(); }
  void stop_offering() override { worker_.stop(); }

 private:
  TimePoint step();
  void update(const Snapshot& snapshot, BackendApi& backend);
  std::vector<CdiDevice> devices_for(const Snapshot& snapshot, BackendApi& backend);

  const DriverContext& context_;
  const Claims& claims_;
  const fs::path file_;
  std::atomic<Role> role_ = Role::none;
  Guarded<std::vector<std::string>> problems_{{"its CDI spec is not written yet"}};
  log::WarningDeduper refusals_;
  Worker worker_;
};

}  // namespace polydra::core
