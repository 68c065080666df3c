#include "controller/node_pools/design/design.hpp"

#include "controller/node_pools/design/keys.hpp"
#include "controller/node_pools/design/node_labels.hpp"
#include "controller/objects/node.hpp"

namespace polydra::controller::pools {
namespace {

bool is_allowed(const std::string& name, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : name == pattern;
  });
}

/// Those of a pod's labels and selectors that concern its nodes.
struct AskedLabels {
  TextMap granted{};
  /// Selectors that only a node's own software may meet. The hash covers them all the same.
  TextMap left_to_the_node{};
  /// The keys that the pod chose, as opposed to the settings or GKE.
  std::set<std::string> chosen{};
};

bool is_in_domain(const std::string& key, const std::string& domain) {
  const auto slash = key.find('/');
  return slash != std::string::npos && ("." + key.substr(0, slash)).ends_with("." + domain);
}

bool is_google_label(const std::string& key) {
  return key.starts_with("cloud.google.com/") || key.starts_with("google.com/");
}

/// GKE reads these from a pool's labels.
bool is_a_pool_option(const std::string& key) {
  return key == "cloud.google.com/gke-tpu-ici-resiliency" ||
         key == "cloud.google.com/gke-location-hint" ||
         key == "cloud.google.com/gke-tpu-dra-driver";
}

/// Nodes have these only if the pool was ordered so, and nothing else can add them.
bool describes_the_order(const std::string& key) {
  return key == keys::spot || key == keys::placement_policy ||
         key.starts_with("cloud.google.com/reservation-");
}

/// Such as node-role.kubernetes.io/control-plane, on which others' scheduling and trust depend.
bool is_system_label(const std::string& key) {
  // JobSet's own way of tying a Job to nodes is a label of this domain.
  if (is_in_domain(key, "jobset.sigs.k8s.io")) return false;
  return is_in_domain(key, "kubernetes.io") || is_in_domain(key, "k8s.io") ||
         is_in_domain(key, "gke.io") || is_in_domain(key, "polydra.dev");
}

bool is_owner_label(const std::string& key) {
  return key == keys::manager || key.starts_with("google.com/tpu-provisioner-");
}

void copy_named_labels(const Meta& pod, AskedLabels& labels) {
  for (const auto& item : core::split(pod.annotation(keys::copy_labels), ',')) {
    const std::string key(core::trimmed(item));
    if (!pod.labels.contains(key) || labels.granted.contains(key)) continue;
    const bool describes_the_job =
        is_in_domain(key, "batch.kubernetes.io") || is_in_domain(key, "app.kubernetes.io");
    if ((is_google_label(key) && !is_a_pool_option(key)) ||
        (is_system_label(key) && !describes_the_job)) {
      throw Error("{} names {}, which a pod may not put on nodes", keys::copy_labels, quote(key));
    }
    labels.granted[key] = pod.label(key);
    labels.chosen.insert(key);
  }
}

/// Throws if the pod asks for a label that is not a tenant's to set.
AskedLabels labels_asked_by(const WaitingPod& pod, const NodePoolSettings& settings) {
  AskedLabels labels;
  for (const auto& key : settings.pod_labels) {
    if (pod.meta.labels.contains(key) && !is_owner_label(key))
      labels.granted[key] = pod.meta.label(key);
  }
  copy_named_labels(pod.meta, labels);
  for (const auto& [key, value] : pod.selector) {
    if (is_a_pool_option(key)) {
      labels.granted[key] = value;
    } else if (is_system_label(key) ||
               (!is_google_label(key) && is_allowed(key, settings.assumed_labels))) {
      labels.left_to_the_node[key] = value;
    } else if (!is_google_label(key) || key == keys::compute_class) {
      labels.granted[key] = value;
      labels.chosen.insert(key);
    }
  }
  return labels;
}

/// From a URL, its last part, or gcloud's alias gke-default, which the API does not know.
std::vector<std::string> scope_urls(const std::string& scope) {
  if (scope.find('/') != std::string::npos) return {scope};
  std::vector urls{scope};
  if (scope == "gke-default") {
    urls = {"devstorage.read_only",        "logging.write",  "monitoring",
            "service.management.readonly", "servicecontrol", "trace.append"};
  }
  for (auto& url : urls) url.insert(0, "https://www.googleapis.com/auth/");
  return urls;
}

class Designer {
 public:
  Designer(const WaitingPod& pod, const NodePoolSettings& settings, Design& design)
      : pod_(pod), settings_(settings), design_(design), pool_(design.node_pool) {}

  void fill(bool through_dra) {
    add_machines();
    add_capacity();
    add_labels(through_dra);
    add_service_account();
    add_disks();
    add_networks();
    require_selected_by_pod();
    // For an extended resource, GKE's admission adds the toleration.
    if (through_dra && !pod_.claims.empty()) expect_toleration("google.com/tpu");
  }

 private:
  Json& config() { return pool_["config"]; }

  void require_allowed(bool allowed, std::string_view what, const std::string& name,
                       std::string_view setting) {
    if (allowed) return;
    design_.violations.push_back(
        fmt::format("the {} {} is not in node_pools.{}", what, quote(name), setting));
  }

  void expect_toleration(const std::string& taint) {
    if (!pod_.tolerated.contains(taint) && !pod_.tolerated.contains(""))
      design_.notes.push_back(fmt::format("the pod does not tolerate the nodes' taint {}", taint));
  }

  // A pool that its pod does not select would be paid for and never used.
  void require_selected_by_pod() {
    if (pod_.selector.contains("kubernetes.io/hostname"))
      throw Error("the pod selects one node by kubernetes.io/hostname, so no new pool can help it");
    const auto labels = node_labels_of(design_, value_of(pod_.selector, keys::accelerator));
    // `explain` may not know the zone, and says so.
    const auto is_assumed = [&](const std::string& key) {
      return (is_allowed(key, settings_.assumed_labels) && !describes_the_order(key)) ||
             (settings_.zone.empty() && is_location_label(key));
    };
    for (const auto& [key, value] : pod_.selector) {
      if (labels.contains(key) && labels.at(key) != value) {
        throw Error("the pod selects {}={}, but its pool's nodes would have {}", key, quote(value),
                    quote(labels.at(key)));
      }
      if (!labels.contains(key) && !is_assumed(key)) design_.violations.push_back(why_unmet(key));
    }
    const auto affinity =
        NodeSelection::parse({{"affinity", {{"nodeAffinity", pod_.node_affinity}}}});
    if (const auto unmet = affinity.unmet_by(labels, is_assumed); !unmet.empty()) {
      throw Error(
          "the pod's required node affinity rules out its pool's nodes, which would be {}{}: they "
          "do not meet {}. Only a nodeSelector becomes a label of the pool; if nodes get a label "
          "otherwise, list it in node_pools.assumed_labels",
          design_.machines.type, settings_.zone.empty() ? "" : " in " + settings_.zone, unmet);
    }
  }

  [[nodiscard]] std::string why_unmet(const std::string& selector) const {
    if (!describes_the_order(selector)) {
      return fmt::format(
          "the pod selects the label {}, which the pool cannot set; remove the selector, or if "
          "nodes "
          "get that label otherwise, list it in node_pools.assumed_labels",
          quote(selector));
    }
    if (settings_.force_on_demand && selector != keys::placement_policy) {
      return fmt::format(
          "node_pools.force_on_demand drops what the pod's selector {} asks for, so the pod could "
          "not run on the pool; remove the selector",
          selector);
    }
    return fmt::format(
        "the pod selects the label {}, which this pool's nodes would not have; remove the selector",
        quote(selector));
  }

  void add_machines() {
    auto& [type, count, placement] = design_.machines;
    if (!placement.policy.empty() && pod_.selector.contains(keys::placement_policy)) {
      placement.policy = pod_.selector.at(keys::placement_policy);
      require_allowed(is_allowed(keys::placement_policy, settings_.allowed_labels), "label",
                      keys::placement_policy, "allowed_labels");
    }
    pool_ = {
        {"name", design_.name},
        {"initialNodeCount", count},
        {"placementPolicy", Json::object()},
        {"management", {{"autoRepair", true}, {"autoUpgrade", false}}},
        {"upgradeSettings", {{"maxSurge", 1}}},
        {"maxPodsConstraint", {{"maxPodsPerNode", std::to_string(settings_.max_pods_per_node)}}}};
    if (!settings_.zone.empty()) pool_["locations"] = Json::array({settings_.zone});
    if (!placement.topology.empty())
      pool_["placementPolicy"] = {{"type", "COMPACT"}, {"tpuTopology", placement.topology}};
    if (!placement.policy.empty()) pool_["placementPolicy"]["policyName"] = placement.policy;
    config() = {
        {"machineType", type},
        {"shieldedInstanceConfig",
         {{"enableIntegrityMonitoring", true}, {"enableSecureBoot", settings_.secure_boot}}}};
    if (settings_.max_nodes_per_pool > 0 && count > settings_.max_nodes_per_pool) {
      design_.violations.push_back(
          fmt::format("it has {} nodes, and node_pools.max_nodes_per_pool is {}", count,
                      settings_.max_nodes_per_pool));
    }
  }

  void add_capacity() {
    if (settings_.force_on_demand) return;
    if (value_of(pod_.selector, keys::spot) == "true") {
      config()["spot"] = true;
      config()["taints"].push_back(
          {{"key", keys::spot}, {"value", "true"}, {"effect", "NO_SCHEDULE"}});
      expect_toleration(keys::spot);
    }
    auto reservation = value_of(pod_.selector, keys::reservation);
    if (reservation.empty()) return;
    if (const auto project = value_of(pod_.selector, keys::reservation_project); !project.empty())
      reservation = fmt::format("projects/{}/reservations/{}", project, reservation);
    require_allowed(is_allowed(reservation, settings_.allowed_reservations), "reservation",
                    reservation, "allowed_reservations");
    config()["reservationAffinity"] = {{"consumeReservationType", "SPECIFIC_RESERVATION"},
                                       {"key", "compute.googleapis.com/reservation-name"},
                                       {"values", Json::array({reservation})}};
  }

  // Of two labels with one key, the one that is inserted first stays.
  void add_labels(bool through_dra) {
    const auto asked = labels_asked_by(pod_, settings_);
    for (const auto& key : asked.chosen)
      require_allowed(is_allowed(key, settings_.allowed_labels), "label", key, "allowed_labels");
    auto labels = owner_labels(design_.owner);
    if (through_dra)
      labels.insert(settings_.claim_node_labels.begin(), settings_.claim_node_labels.end());
    labels.insert(asked.granted.begin(), asked.granted.end());
    // On a plain Job's pool, it would pass the pool off as a JobSet's.
    if (design_.owner.job_set.empty() && labels.contains(keys::old_owner_job_set))
      throw Error("only the nodes of a JobSet may have the label {}", keys::old_owner_job_set);

    auto hashed = labels;
    hashed.insert(asked.left_to_the_node.begin(), asked.left_to_the_node.end());
    // Unlike the usual policy's name, that of the pod's own does not tell the topology.
    if (const auto& policy = design_.machines.placement.policy;
        !policy.empty() && policy != usual_policy(design_.topology))
      hashed.insert({{keys::placement_policy, policy}, {keys::topology, design_.topology}});
    config()["labels"] = hashed;
    labels[keys::hash] = design_.hash = pool_hash(config());

    // These are outside the hash, so that a change of the setting replaces no pool.
    for (const auto& [key, value] : settings_.node_labels) {
      if (labels.try_emplace(key, value).first->second != value)
        throw Error("the pod's nodes cannot have {}={}; node_pools.node_labels sets it to {}", key,
                    quote(labels[key]), quote(value));
    }
    config()["labels"] = labels;
  }

  void add_service_account() {
    auto account = pod_.meta.annotation(keys::service_account);
    // An empty one would mean Compute Engine's default account, which may have more permissions.
    if (account.empty()) account = settings_.service_account;
    if (account != settings_.service_account &&
        !is_allowed(account, settings_.allowed_service_accounts)) {
      throw Error("the service account {} is not in node_pools.allowed_service_accounts",
                  quote(account));
    }
    if (!account.empty()) config()["serviceAccount"] = account;
    // By itself the API gives no scope with which nodes could pull the agent's image. IAM limits an
    // account of one's own, but Compute Engine's may be an editor of the project.
    auto scopes = settings_.oauth_scopes;
    if (scopes.empty()) scopes.emplace_back(account.empty() ? "gke-default" : "cloud-platform");
    for (const auto& scope : scopes) {
      for (const auto& url : scope_urls(scope)) config()["oauthScopes"].push_back(url);
    }
  }

  void add_disks() {
    if (!settings_.disk_type.empty()) config()["diskType"] = settings_.disk_type;
    if (!settings_.boot_disk_kms_key.empty())
      config()["bootDiskKmsKey"] = settings_.boot_disk_kms_key;
    if (settings_.confidential_storage) config()["enableConfidentialStorage"] = true;
    if (!settings_.secondary_disk.empty()) {
      config()["secondaryBootDisks"].push_back(
          {{"diskImage", settings_.secondary_disk}, {"mode", "CONTAINER_IMAGE_CACHE"}});
    }
  }

  void add_networks() {
    if (!settings_.tags.empty()) config()["tags"] = settings_.tags;
    const auto& usual = settings_.additional_networks;
    const auto annotation = pod_.meta.annotation(keys::networks);
    for (const auto& pair : annotation.empty() ? usual : core::split(annotation, ',')) {
      if (core::trimmed(pair).empty()) continue;
      const auto network = parse_network(pair);
      if (!network) throw Error("in {}, {} is not NETWORK:SUBNET", keys::networks, quote(pair));
      const bool is_usual = std::ranges::any_of(
          usual, [&](const std::string& one) { return parse_network(one) == network; });
      require_allowed(is_usual || is_allowed(network->text(), settings_.allowed_networks),
                      "network", network->text(), "allowed_networks");
      pool_["networkConfig"]["additionalNodeNetworkConfigs"].push_back(
          {{"network", network->network}, {"subnetwork", network->subnet}});
    }
  }

  const WaitingPod& pod_;
  const NodePoolSettings& settings_;
  Design& design_;
  Json& pool_;
};

}  // namespace

std::optional<Design> design_pool(const WaitingPod& pod, const Workload& workload,
                                  const Lookup& lookup, const NodePoolSettings& settings) {
  const auto wanted = chip_request_of(pod, lookup, settings);
  if (wanted.choices.empty()) return std::nullopt;
  if (!pod.selector.contains(keys::accelerator))
    throw Error("the pod's nodeSelector needs {} beside the topology", keys::accelerator);
  const auto& [owner, pods] = workload;
  const auto topology = value_of(pod.selector, keys::topology);
  Design design{pool_name(owner, owner.job_set.empty() ? "" : pod.meta.label(keys::job_key)), owner,
                topology,
                machines_for(value_of(pod.selector, keys::accelerator), topology, wanted, pods)};
  Designer(pod, settings, design).fill(wanted.through_dra);
  if (pods > 0 && pods != design.machines.count) {
    design.notes.push_back(fmt::format("the Job's parallelism is {}, and the pool's node count {}",
                                       pods, design.machines.count));
  }
  return design;
}

}  // namespace polydra::controller::pools
