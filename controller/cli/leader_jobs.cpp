#include "controller/cli/leader_jobs.hpp"

#include "controller/node_pools/lifecycle/provisioner.hpp"

namespace polydra::controller {

std::vector<std::shared_ptr<void>> start_leader_jobs([[maybe_unused]] const Config& config,
                                                     [[maybe_unused]] const Context& context) {
  std::vector<std::shared_ptr<void>> jobs;
  if (config.node_pools.enabled) jobs.push_back(start_node_pools(config.node_pools, context));
  return jobs;
}

}  // namespace polydra::controller
