#include "controller/cli/leader_jobs.hpp"

namespace polydra::controller {

std::vector<std::shared_ptr<void>> start_leader_jobs([[maybe_unused]] const Config& config,
                                                     [[maybe_unused]] const Context& context) {
  std::vector<std::shared_ptr<void>> jobs;
  return jobs;
}

}  // namespace polydra::controller
