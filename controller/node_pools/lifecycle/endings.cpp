#include "controller/node_pools/lifecycle/endings.hpp"

namespace polydra::controller::pools {

Endings::Endings(const Context& context, Reconciler& reconciler, const NodePoolSettings& settings)
    : context_(context),
      reconciler_(reconciler),
      settings_(settings),
      jobs_(reconciler.follow<JobState>()),
      job_sets_(reconciler.follow<JobSetState>()) {}

std::shared_ptr<const Life> Endings::cached_life(const PoolOwner& owner) const {
  if (owner.job_set.empty()) return jobs_.find(owner.namespace_name + "/" + owner.job);
  // One that is submitted again under the same name may have fewer Jobs, or others.
  const auto job_set = job_sets_.find(owner.namespace_name + "/" + owner.job_set);
  return job_set && job_set->has_job(owner.job) ? job_set : nullptr;
}

// Unlike the cache, this throws where the cluster does not serve JobSets.
std::optional<Life> Endings::fresh_life(const PoolOwner& owner) {
  if (owner.job_set.empty()) {
    const auto job =
        context_.api.find(JobState::watched().resource, {owner.namespace_name, owner.job});
    return job ? std::optional<Life>(JobState::parse(*job)) : std::nullopt;
  }
  const auto object =
      context_.api.find(JobSetState::watched().resource, {owner.namespace_name, owner.job_set});
  const auto job_set = object ? JobSetState::parse(*object) : std::nullopt;
  return job_set && job_set->has_job(owner.job) ? std::optional<Life>(job_set) : std::nullopt;
}

std::vector<std::string> Endings::due(const std::map<std::string, CloudPool>& pools) {
  const auto earlier = std::exchange(endings_, {});
  std::vector<std::string> names;
  for (const auto& [name, pool] : pools) {
    const auto owner = owner_in(pool.labels);
    if (!owner || !settings_.serves(owner->namespace_name)) continue;
    const auto life = cached_life(*owner);
    if (life && !life->ended) continue;
    const auto known = earlier.find(name);
    const bool same = known != earlier.end() && known->second.owner == *owner &&
                      (!life || life->uid == known->second.uid);
    const auto& ending = endings_[name] =
        same ? known->second : Ending{*owner, life ? life->uid : ""};
    if (!same) {
      log::info("node_pools: {} has ended or is not found; its pool {} is due to go in {} s",
                owner->text(), name, core::whole_seconds(settings_.deletion_delay));
    }
    if (const auto at = ending.since + settings_.deletion_delay; Clock::now() < at) {
      reconciler_.again_at(at);
    } else if (pool.status != CloudPool::Status::stopping) {
      names.push_back(name);
    }
  }
  return names;
}

std::optional<std::string> Endings::confirm(const std::string& pool) {
  auto& ending = endings_.at(pool);
  const auto since = std::exchange(ending.since, Clock::now());
  const auto life = fresh_life(ending.owner);
  if (life && (!life->ended || life->uid != ending.uid)) return std::nullopt;
  ending.since = since;
  if (life) return ending.owner.text() + " has ended";
  return ending.owner.text() +
         (ending.owner.job_set.empty() ? " is gone" : " is gone, or no longer has its Job");
}

}  // namespace polydra::controller::pools
