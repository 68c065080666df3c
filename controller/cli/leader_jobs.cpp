#include "controller/cli/leader_jobs.hpp"

#include "controller/configs/config_keeper.hpp"
#include "controller/eviction/evictor.hpp"
#include "controller/node_pools/lifecycle/provisioner.hpp"
#include "controller/rollouts/rollout_runner.hpp"

namespace polydra::controller {

std::vector<std::shared_ptr<void>> start_leader_jobs(const Config& config, const Context& context) {
  std::vector<std::shared_ptr<void>> jobs;
  if (config.evicts) jobs.push_back(std::make_shared<eviction::Evictor>(context));
  if (config.node_pools.enabled) jobs.push_back(start_node_pools(config.node_pools, context));
  if (config.configs.keeps_agents)
    jobs.push_back(std::make_shared<ConfigKeeper>(context, config.configs));
  if (config.configs.rolls_out) jobs.push_back(start_rollouts(config.configs, context));
  return jobs;
}

}  // namespace polydra::controller
