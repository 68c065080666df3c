#include "controller/node_pools/cloud/provider.hpp"

namespace polydra::controller::pools {
namespace {

class DryRun final : public Provider {
 public:
  explicit DryRun(std::string zone) : zone_(std::move(zone)) {}

  [[nodiscard]] std::string zone() const override { return zone_; }

  std::vector<CloudPool> list(Stop /*stop*/) override { return pools_; }

  std::optional<Operation> ensure(const Json& node_pool, Stop /*stop*/) override {
    const auto pool = parse_cloud_pool(node_pool);
    if (std::ranges::any_of(pools_, [&](const auto& one) { return one.name == pool.name; }))
      return std::nullopt;
    log::info("node_pools: dry run: would create {}", to_text(node_pool));
    pools_.push_back(pool);
    return Operation{"dry-run", Operation::Kind::creation, pool.name, true};
  }

  std::optional<Operation> remove(const std::string& pool, Stop /*stop*/) override {
    if (std::erase_if(pools_, [&](const auto& one) { return one.name == pool; }) == 0)
      return std::nullopt;
    log::info("node_pools: dry run: would delete {}", pool);
    return Operation{"dry-run", Operation::Kind::deletion, pool, true};
  }

  std::optional<Operation> poll(const Operation& operation, Stop /*stop*/) override {
    return operation;
  }
  std::vector<Operation> unfinished(Stop /*stop*/) override { return {}; }

 private:
  const std::string zone_;
  std::vector<CloudPool> pools_;
};

}  // namespace

std::unique_ptr<Provider> make_dry_run(const NodePoolSettings& settings) {
  return std::make_unique<DryRun>(settings.zone);
}

}  // namespace polydra::controller::pools
