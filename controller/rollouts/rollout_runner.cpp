#include "controller/rollouts/rollout_runner.hpp"

#include "controller/configs/coverage.hpp"
#include "controller/objects/dra.hpp"
#include "controller/rollouts/drain.hpp"
#include "controller/rollouts/rollout.hpp"
#include "controller/runtime/reconciler.hpp"

namespace polydra::controller {
namespace {

constexpr Metric rollout_nodes{"rollout_nodes",
                               "A config's nodes, by where they stand in its rollout."};
constexpr Metric rollout_results{"rollout_results_total",
                                 "Ends of a node's rollout, by the reason of the Event."};

/// An agent's pod that is ready, from one of the configs' DaemonSets.
struct ReadyAgent {
  std::string node_name;

  static Watched watched() {
    return {resources::pods.with("spec{nodeName} status{conditions[type=Ready]{type status}}"),
            label_query("polydra.dev/config,app.kubernetes.io/component=agent"), true};
  }
  static std::optional<ReadyAgent> parse(const Json& object) {
    if (!is_condition_true(object, "Ready")) return std::nullopt;
    return ReadyAgent{text_of(member(object, "spec"), "nodeName")};
  }
  bool operator==(const ReadyAgent&) const = default;
};

bool is_validated(const AcceleratorConfig& config) {
  return int_of(config.status, "observedGeneration") == config.meta.generation;
}

std::string why_blocked(const AcceleratorConfig& config, const RolloutSpec& spec,
                        const TextMap& collisions) {
  if (spec.policy.paused) return "the rollout is paused";
  if (collisions.contains(config.meta.name)) return "the config shares a node with another";
  const bool is_invalid = is_condition_true(Json{{"status", config.status}}, "InvalidSpec");
  return is_validated(config) && is_invalid ? "the config's spec is invalid" : "";
}

class ApiRolloutClient final : public RolloutClient {
 public:
  ApiRolloutClient(const Context& context, Reconciler& loop, bool refuses_new_claims)
      : context_(context), loop_(loop), refuses_new_claims_(refuses_new_claims) {}

  [[nodiscard]] std::time_t now() const override { return wall_time(); }
  [[nodiscard]] std::time_t leader_since() const override { return leader_since_; }
  void requeue_at(std::time_t time) override { loop_.again_at(steady_time(time)); }
  bool attempt(const Node& node, const std::function<void()>& work) override {
    return loop_.attempt(node.meta.name, work);
  }
  Node patch_node(const Node& node, Json patch) override {
    return Node::parse(context_.api.patch(resources::nodes, node.meta, std::move(patch))).value();
  }
  bool is_latest(const AcceleratorConfig& config) override {
    const auto fresh = context_.api.find(resources::accelerator_configs, config.meta);
    return fresh && parse_meta(*fresh).generation == config.meta.generation;
  }
  std::vector<std::string> drain(const RolloutSpec& spec, const Node& node,
                                 const std::string& purpose) override {
    return evict_holders(context_, spec, node.meta.name, purpose, refuses_new_claims_);
  }
  [[nodiscard]] ObjectName job_named(const std::string& name) const override {
    return {context_.own_namespace, name};
  }
  std::optional<InstallerJob> find_job(const ObjectName& job) override {
    if (const auto cached = jobs_.find(job.key())) return *cached;
    const auto fresh = context_.api.find(InstallerJob::watched().resource, job);
    return fresh ? InstallerJob::parse(*fresh) : std::nullopt;
  }
  std::optional<std::string> create_job(Json manifest) override {
    return create(resources::jobs, std::move(manifest));
  }
  std::optional<std::string> create_claim_template(Json manifest) override {
    const auto version = context_.api.api_version(resources::claim_templates);
    if (!version) return "the cluster has no DRA, so remove rollout.validation.deviceClassName";
    if (version->ends_with("/v1beta1")) {
      auto& request = manifest["spec"]["spec"]["devices"]["requests"][0];
      request.update(Json(request["exactly"]));
      request.erase("exactly");
    }
    return create(resources::claim_templates, std::move(manifest));
  }
  std::string job_failure(const ObjectName& job) override { return pod_failure(context_.api, job); }
  void record(const Node& node, Severity severity, const char* reason,
              const std::string& message) override {
    context_.events.record(resources::nodes, node.meta, severity, reason, message);
  }
  void count_result(const char* reason) override {
    context_.metrics.count(rollout_results, {{"reason", reason}});
  }

 private:
  std::optional<std::string> create(const Resource& resource, Json manifest) {
    try {
      context_.api.create(resource, std::move(manifest));
    } catch (const ApiError& error) {
      if (error.status() == 400 || error.status() == 403 || error.status() == 422)
        return error.what();
      if (error.status() != 409) throw;
    }
    return std::nullopt;
  }

  const Context& context_;
  Reconciler& loop_;
  const bool refuses_new_claims_;
  const Cache<InstallerJob>& jobs_ = loop_.follow<InstallerJob>();
  /// Rounded up, so that no node gets less than its time.
  const std::time_t leader_since_ = wall_time() + 1;
};

class RolloutRunner {
 public:
  RolloutRunner(const Context& context, const ConfigSettings& settings)
      : context_(context),
        defaults_(settings.defaults),
        awaits_validation_(settings.keeps_agents),
        client_(context_, loop_, settings.refuses_new_claims) {
    loop_.start([this](const std::stop_token&) { pass(); });
  }
  ~RolloutRunner() { loop_.stop(); }

 private:
  /// What all configs share in one pass.
  struct Snapshot {
    Objects<Node> nodes;
    Objects<DeviceSlice> slices;
    std::set<std::string> with_agent{};
    TextMap collisions{};
    /// The nodes with a slot that some config has answered for.
    std::set<std::string> owned{};
    std::map<TextMap, double> counts{};
  };

  void pass() {
    const auto configs = configs_.all();
    reads_slices_ = std::ranges::any_of(configs, [&](const auto& config) {
      return !member(config.second->spec_over(defaults_), "rollout").is_null();
    });
    Snapshot cluster{nodes_.all(), slices_.all()};
    slots_are_fresh_ =
        std::exchange(wants_fresh_slots_, false) ||
        std::ranges::any_of(cluster.nodes, [](const auto& node) { return has_slot(*node.second); });
    if (slots_are_fresh_) read_slots(cluster.nodes);
    cluster.collisions = find_collisions({configs, sets_.all(), defaults_}, cluster.nodes);
    for (const auto& agent : agents_.all()) cluster.with_agent.insert(agent.second->node_name);
    settling_.begin_pass();
    for (const auto& config : configs) {
      if (!config.second->meta.deleting) run(*config.second, cluster);
    }
    for (const auto& [name, stored] : cluster.nodes) {
      if (cluster.owned.contains(name) || !progress_of(*stored)) continue;
      auto node = *stored;
      loop_.attempt(name, [&] { release_orphan(client_, node); });
    }
    context_.metrics.set(rollout_nodes, cluster.counts);
  }

  // The cache may not show our own last writes yet, and the limits would be overrun by its count.
  void read_slots(Objects<Node>& nodes) {
    Objects<Node> fresh;
    for (const auto& object : context_.api.list(resources::nodes, "", label_query(progress_key)))
      fresh[parse_meta(object).name] = std::make_shared<const Node>(Node::parse(object).value());
    for (auto entry = nodes.begin(); entry != nodes.end();) {
      if (has_slot(*entry->second) && !fresh.contains(entry->first)) {
        const auto object = context_.api.find(resources::nodes, entry->second->meta);
        if (object)
          fresh[entry->first] = std::make_shared<const Node>(Node::parse(*object).value());
        entry = nodes.erase(entry);
      } else {
        ++entry;
      }
    }
    for (auto& [name, node] : fresh) nodes[name] = std::move(node);
  }

  void run(const AcceleratorConfig& config, Snapshot& cluster) {
    std::optional<RolloutSpec> spec;
    std::vector<RolloutNode> nodes;
    try {
      spec = parse_rollout_spec(config.spec_over(defaults_));
      if (!spec) return report(config, nullptr);
      nodes = select_nodes(config, *spec, cluster);
    } catch (const InvalidSpec& error) {
      // The config's nodes stay as they are until it is corrected or deleted.
      for (const auto& [name, node] : cluster.nodes) {
        if (is_in_rollout_of(*node, config)) cluster.owned.insert(name);
      }
      return report(config, {{"state", "Blocked"}, {"message", core::printable(error.what())}});
    }
    context_.caches.of<AllocatedClaim>();  // This starts the cache in time for the first drain.

    Rollout rollout{client_, config, *spec, std::move(nodes),
                    why_blocked(config, *spec, cluster.collisions)};
    rollout.count(cluster.nodes);
    const bool was_working = std::ranges::any_of(rollout.nodes, has_slot, &RolloutNode::node);
    // No pod is evicted for a spec that is about to be found invalid.
    const bool may_act = !awaits_validation_ || is_validated(config);
    if (may_act) {
      rollout.advance();
      wants_fresh_slots_ |= rollout.start(slots_are_fresh_);
      rollout.install_tools();
    }
    const auto status = rollout.status();
    for (const auto& [state, count] : status.get_ref<const Json::object_t&>()) {
      if (count.is_number())
        cluster.counts[{{"config", config.meta.name}, {"state", state}}] = count.get<double>();
    }
    // Between one node's end and the next one's start, the rollout would look blocked.
    const bool is_between =
        was_working && std::ranges::none_of(rollout.nodes, has_slot, &RolloutNode::node);
    if (is_between) loop_.again_at(Clock::now());
    if (may_act && !is_between && !wants_fresh_slots_) report(config, status);
  }

  std::vector<RolloutNode> select_nodes(const AcceleratorConfig& config, const RolloutSpec& spec,
                                        Snapshot& cluster) {
    const auto selection = selection_of(config, defaults_);
    const VersionIndex versions(spec, cluster.slices);
    const auto now = Clock::now();
    std::vector<RolloutNode> nodes;
    for (const auto& [name, node] : cluster.nodes) {
      if (!node->may_be_linux() || !selection.selects(node->meta)) continue;
      auto& seen = nodes.emplace_back(RolloutNode{*node, {versions.of(*node)}}).seen;
      if (is_in_rollout_of(*node, config) && !is_skipped(*node)) cluster.owned.insert(name);
      if (!node->ready || (config.runs_agent() && !cluster.with_agent.contains(name))) continue;
      const auto due =
          settling_.unchanged_since(*node, seen.reported, now) + spec.policy.settle_time;
      seen.settled = now >= due;
      if (!seen.settled) loop_.again_at(due);
    }
    return nodes;
  }

  void report(const AcceleratorConfig& config, Json status) {
    if (!status.is_null()) status["observedGeneration"] = config.meta.generation;
    auto merged = member(config.status, "rollout");
    merged.merge_patch(status);
    if (merged == member(config.status, "rollout")) return;
    loop_.attempt("the status of " + config.meta.name, [&] {
      context_.api.patch(
          resources::accelerator_configs, config.meta,
          {{"metadata", {{"uid", config.meta.uid}}}, {"status", {{"rollout", status}}}},
          Patch::merge, "status");
    });
  }

  const Context& context_;
  const Json defaults_;
  /// The job `configs` runs too, and says whether each spec is valid.
  const bool awaits_validation_;
  /// Whether any config has a rollout. Nothing else depends on slices.
  std::atomic<bool> reads_slices_ = true;
  Reconciler loop_{context_, "rollouts"};
  const Cache<AcceleratorConfig>& configs_ = loop_.follow<AcceleratorConfig>();
  const Cache<AgentSet>& sets_ = loop_.follow<AgentSet>();
  const Cache<DeviceSlice>& slices_ = loop_.follow<DeviceSlice>(&reads_slices_);
  const Cache<Node>& nodes_ = loop_.follow<Node>();
  const Cache<ReadyAgent>& agents_ = loop_.follow<ReadyAgent>();
  ApiRolloutClient client_;
  SettleTracker settling_;
  /// Whether the nodes with a slot have been read fresh in this pass.
  bool slots_are_fresh_ = false;
  bool wants_fresh_slots_ = false;
};

}  // namespace

std::shared_ptr<void> start_rollouts(const ConfigSettings& settings, const Context& context) {
  return std::make_shared<RolloutRunner>(context, settings);
}

}  // namespace polydra::controller
