// The gRPC services that the kubelet calls, each in all of its versions.
#pragma once

#include <memory>
#include <shared_mutex>

#include "core/claims/prepare/claim_service.hpp"
#include "core/model/replicas.hpp"

namespace grpc {
class Service;
}

namespace polydra::core {

struct PluginParts {
  std::string driver;
  std::string node_name;
  ClaimService& claims;
  Inventory& inventory;
  /// Called with the kubelet's reason if it refuses the driver, and with nothing if it accepts it.
  std::function<void(std::optional<std::string>)> on_registration;
  std::function<Holdings()> holdings;
};

/// `stop` ends the health streams. Each prepare and unprepare holds a share of `calls`.
std::vector<std::shared_ptr<grpc::Service>> make_services(const PluginParts& parts,
                                                          const std::string& endpoint,
                                                          const std::stop_token& stop,
                                                          std::shared_mutex& calls);

}  // namespace polydra::core
