#include "controller/node_pools/design/design.hpp"

#include "controller/node_pools/design/keys.hpp"
#include "controller/node_pools/settings.hpp"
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

/// Such as node-role.kubernetes.io/control-plane, on which others' scheduling and trust depend.
bool is_system_label(const std::string& key) {
  // JobSet's own way of tying a Job to nodes is a label of this domain.
  if (is_in_domain(key, "jobset.sigs.k8s.io")) return false;
  return is_in_domain(key, "kubernetes.io") || is_in_domain(key, "k8s.io") ||
         is_in_domain(key, "polydra.dev");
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
    } else if (is_system_label(key)) {
      labels.left_to_the_node[key] = value;
    } else if (!is_google_label(key)) {
      labels.granted[key] = value;
      labels.chosen.insert(key);
    }
  }
  return labels;
}

class Designer {
 public:
  Designer(const WaitingPod& pod, const NodePoolSettings& settings, Design& design)
      : pod_(pod), settings_(settings), design_(design), pool_(design.node_pool) {}

  void fill(bool through_dra) {
    refuse_other_nodes();
    add_machines();
    add_capacity();
    add_labels(through_dra);
    add_service_account();
    add_disks();
    add_networks();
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

  /// Those that GKE gives the nodes by itself.
  [[nodiscard]] TextMap own_labels() const {
    TextMap labels{{keys::node_pool, design_.name},
                   {keys::accelerator, value_of(pod_.selector, keys::accelerator)},
                   {keys::topology, design_.topology},
                   {"kubernetes.io/arch", "amd64"},
                   {"kubernetes.io/os", "linux"},
                   {"node.kubernetes.io/instance-type", design_.machines.type}};
    if (!settings_.zone.empty()) labels["topology.kubernetes.io/zone"] = settings_.zone;
    return labels;
  }

  // Such a pool would be paid for and never used.
  void refuse_other_nodes() const {
    const auto will_have = own_labels();
    if (!NodeSelection::parse({{"affinity", {{"nodeAffinity", pod_.node_affinity}}}})
             .may_select(will_have)) {
      throw Error(
          "the pod's required node affinity rules out its pool's nodes, which would be {}{}",
          design_.machines.type, settings_.zone.empty() ? "" : " in " + settings_.zone);
    }
    for (const auto& [key, value] : will_have) {
      const auto selected = value_of(pod_.selector, key);
      if (!selected.empty() && selected != value) {
        throw Error("the pod selects {}={}, but its pool's nodes would have {}", key,
                    quote(selected), quote(value));
      }
    }
    if (pod_.selector.contains("kubernetes.io/hostname"))
      throw Error("the pod selects one node by kubernetes.io/hostname, so no new pool can help it");
  }

  void add_machines() {
    const auto& [type, count, placement] = design_.machines;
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
    const bool spot = value_of(pod_.selector, keys::spot) == "true";
    auto reservation = value_of(pod_.selector, keys::reservation);
    if (settings_.force_on_demand) {
      if (spot || !reservation.empty())
        design_.notes.emplace_back(
            "node_pools.force_on_demand drops the spot or reservation that the pod selects");
      return;
    }
    if (spot) {
      config()["spot"] = true;
      config()["taints"].push_back(
          {{"key", keys::spot}, {"value", "true"}, {"effect", "NO_SCHEDULE"}});
      expect_toleration(keys::spot);
    }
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
    config()["labels"] = hashed;
    labels[keys::hash] = design_.hash = pool_hash(config());

    // These are outside the hash, so that a change of the setting replaces no pool.
    for (const auto& [key, value] : settings_.node_labels) {
      if (labels.try_emplace(key, value).first->second != value)
        throw Error("the pod's nodes cannot have {}={}; node_pools.node_labels sets it to {}", key,
                    quote(labels[key]), quote(value));
    }
    config()["labels"] = labels;
    for (const auto& selector : asked.left_to_the_node) {
      if (own_labels().contains(selector.first)) continue;
      design_.notes.push_back(fmt::format(
          "the pool does not set {}, so its nodes must get it otherwise", selector.first));
    }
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
