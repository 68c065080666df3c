#include "controller/node_pools/settings.hpp"

#include "core/base/names.hpp"
#include "core/http/client.hpp"

namespace polydra::controller {
namespace {

using Value = const core::GivenValue&;
using Key = const std::string&;
using Names = NodePoolSettings::Names;

constexpr std::int64_t seconds_in_a_week = 604'800;

Names as_names(Value value, Key key) {
  const auto text = core::checked_value(value, core::OptionType::list, key);
  return text.empty() ? Names() : core::split(text, ',');
}

TextMap as_labels(Value value, Key key) {
  TextMap labels;
  for (const auto& item : as_names(value, key)) {
    const auto parts = core::split(item, '=');
    if (parts.size() != 2 || parts[0].empty())
      core::refuse({.text = item, .origin = value.origin}, key, "a list of KEY=VALUE");
    labels[parts[0]] = parts[1];
  }
  return labels;
}

// NODEPOOL_DELETION_DELAY is written as in Go, such as "1m30s".
Duration as_delay(Value value, Key key) {
  auto in_seconds = value;
  std::int64_t total = 0;
  for (std::string_view rest = value.text; !rest.empty();) {
    const auto unit = rest.find_first_of("hms");
    const auto number = core::parse_int(rest.substr(0, unit)).value_or(-1);
    if (unit == std::string_view::npos || number < 0 || number > seconds_in_a_week) break;
    total += number * (rest[unit] == 'h' ? 3600 : rest[unit] == 'm' ? 60 : 1);
    rest.remove_prefix(unit + 1);
    if (rest.empty()) in_seconds.text = std::to_string(total);
  }
  return core::as_seconds(in_seconds, key, 0, seconds_in_a_week);
}

/// Each key's default is what its target holds.
struct PoolKeys {
  Settings all;

  void add(const char* name, std::string by_default, const char* help, const char* variable,
           std::function<void(Value, Key)> apply) {
    all.push_back({fmt::format("node_pools.{}", name), std::move(by_default), help,
                   std::move(apply), "", variable});
  }
  void flag(const char* name, bool& target, const char* help, const char* variable = "") {
    add(name, target ? "true" : "false", help, variable,
        [&target](Value value, Key key) { target = core::as_bool(value, key); });
  }
  void text(const char* name, std::string& target, const char* help, const char* variable = "") {
    add(name, target, help, variable,
        [&target](Value value, Key key) { target = core::as_text(value, key); });
  }
  void list(const char* name, Names& target, const char* help, const char* variable = "",
            bool (*is_valid)(std::string_view) = nullptr, const char* wanted = "") {
    add(name, join(target, ","), help, variable, [=, &target](Value value, Key key) {
      target = as_names(value, key);
      for (const auto& item : target) {
        if (is_valid != nullptr && !is_valid(item))
          core::refuse({.text = item, .origin = value.origin}, key, wanted);
      }
    });
  }
  void labels(const char* name, TextMap& target, const char* help) {
    Names items;
    for (const auto& [key, value] : target) items.push_back(key + "=" + value);
    add(name, join(items, ","), help, "",
        [&target](Value value, Key key) { target = as_labels(value, key); });
  }
  void number(const char* name, std::int64_t& target, std::int64_t least, std::int64_t most,
              const char* help, const char* variable = "") {
    add(name, std::to_string(target), help, variable,
        [=, &target](Value value, Key key) { target = core::as_int(value, key, least, most); });
  }
  void seconds(const char* name, Duration& target, const char* help) {
    add(name, std::to_string(core::whole_seconds(target)), help, "",
        [&target](Value value, Key key) { target = core::as_seconds(value, key, 1, 86'400); });
  }
};

void add_limits(PoolKeys& keys, NodePoolSettings& to) {
  keys.list("namespaces", to.namespaces, "Whose pods get pools; empty means none", "",
            core::is_dns_label, "a list of namespaces");
  keys.number("max_pools", to.max_pools, 0, 10'000, "The most pools at once, in any state");
  keys.number("max_nodes_per_pool", to.max_nodes_per_pool, 0, 10'000, "0 for no limit");
  keys.list("allowed_service_accounts", to.allowed_service_accounts,
            "Which a pod may name for its nodes");
  keys.list("allowed_networks", to.allowed_networks, "Which NETWORK:SUBNET pairs a pod may name");
  keys.list("allowed_reservations", to.allowed_reservations, "Which a pod may select");
  keys.list("allowed_labels", to.allowed_labels, "Which label keys a pod may put on its nodes");
  keys.list("assumed_labels", to.assumed_labels,
            "Label keys that a pod may select although the pool does not set them");
  keys.text("extended_resource", to.extended_resource, "The resource that counts TPU chips",
            "POD_RESOURCE_TYPE");
  keys.list("device_classes", to.device_classes, "DeviceClasses that are known to be of TPUs");
}

void add_cloud(PoolKeys& keys, NodePoolSettings& to) {
  keys.add("provider", "gke", "gke, or dry-run", "PROVIDER", [&](Value value, Key key) {
    // So common a variable must not stop a controller that makes no pools.
    if (!to.enabled && value.origin == "the variable PROVIDER") return;
    const bool mock = core::lower_case(value.text) == "mock";
    const bool gke = !mock && core::as_choice(value, key, {"gke", "dry-run"}) == 0;
    to.provider = gke ? NodePoolSettings::Provider::gke : NodePoolSettings::Provider::dry_run;
  });
  keys.text("project", to.project, "By default from the metadata server", "GCP_PROJECT_ID");
  keys.text("location", to.location, "The cluster's region or zone; likewise",
            "GCP_CLUSTER_LOCATION");
  keys.text("cluster", to.cluster, "The cluster's name; likewise", "GCP_CLUSTER");
  keys.text("zone", to.zone, "Where nodes are made; by default the controller's", "GCP_ZONE");
  keys.add("endpoint", to.endpoint, "GKE's API", "", [&](Value value, Key key) {
    to.endpoint = core::as_text(value, key);
    while (to.endpoint.ends_with('/')) to.endpoint.pop_back();
    if (!core::is_safe_for_tokens(to.endpoint))
      core::refuse(value, key, "an https:// URL with no user or query, or http:// on loopback");
  });
  keys.text("ca_file", to.ca_file, "Authorities for the endpoint; by default the system's");
  keys.text("metadata_host", to.metadata_host, "The metadata server, which gives tokens",
            "GCE_METADATA_HOST");
}

void add_nodes(PoolKeys& keys, NodePoolSettings& to) {
  keys.text("service_account", to.service_account, "The nodes' Google service account",
            "GCP_NODE_SERVICE_ACCOUNT");
  keys.list("oauth_scopes", to.oauth_scopes,
            "The nodes' scopes; by default those that gcloud gives");
  keys.list("tags", to.tags, "The nodes' network tags", "GCP_NODE_TAGS");
  keys.list("pod_labels", to.pod_labels, "Labels to copy from the pod to its nodes",
            "GCP_POD_TO_NODE_LABELS");
  keys.labels("node_labels", to.node_labels, "KEY=VALUE for all nodes");
  keys.labels("claim_node_labels", to.claim_node_labels,
              "KEY=VALUE for the nodes of a pod that asks through DRA");
  keys.list(
      "additional_networks", to.additional_networks, "NETWORK:SUBNET pairs for the nodes",
      "GCP_NODE_ADDITIONAL_NETWORKS",
      [](std::string_view pair) { return parse_network(pair).has_value(); },
      "a list of NETWORK:SUBNET");
  keys.text("secondary_disk", to.secondary_disk, "A disk image of cached container images",
            "GCP_NODE_SECONDARY_DISK");
  keys.text("disk_type", to.disk_type, "Of the boot disk", "GCP_NODE_DISK_TYPE");
  keys.text("boot_disk_kms_key", to.boot_disk_kms_key, "Encrypts the boot disk",
            "GCP_NODE_BOOT_DISK_KMS_KEY");
  keys.flag("secure_boot", to.secure_boot, "Boot only signed code", "GCP_NODE_SECURE_BOOT");
  keys.flag("confidential_storage", to.confidential_storage, "Use confidential Hyperdisks",
            "GCP_NODE_CONFIDENTIAL_STORAGE");
  keys.flag("force_on_demand", to.force_on_demand, "Make no spot or reserved pools",
            "GCP_FORCE_ON_DEMAND");
  keys.number("max_pods_per_node", to.max_pods_per_node, 8, 256, "Fewer take fewer addresses");
}

void add_pace(PoolKeys& keys, NodePoolSettings& to) {
  keys.number("concurrency", to.concurrency, 1, 100, "Creations at once, and as many deletions",
              "CONCURRENCY");
  keys.add("deletion_delay_seconds", std::to_string(core::whole_seconds(to.deletion_delay)),
           "From a job's end to its pool's deletion", "NODEPOOL_DELETION_DELAY",
           [&](Value value, Key key) { to.deletion_delay = as_delay(value, key); });
  keys.seconds("retry_seconds", to.first_retry, "After a first failure; it doubles five times");
  keys.seconds("resync_seconds", to.resync, "Between lists of the pools while nothing happens");
  keys.seconds("operation_timeout_seconds", to.operation_timeout,
               "After which an operation is reported as failed");
}

}  // namespace

bool NodePoolSettings::serves(const std::string& namespace_name) const {
  return std::ranges::find(namespaces, namespace_name) != namespaces.end();
}

Settings node_pool_settings(NodePoolSettings& settings) {
  PoolKeys keys;
  keys.flag("enabled", settings.enabled, "Make and delete TPU node pools for pods that wait");
  add_limits(keys, settings);
  add_cloud(keys, settings);
  add_nodes(keys, settings);
  add_pace(keys, settings);
  return std::move(keys.all);
}

void check_node_pool_settings(const NodePoolSettings& settings) {
  if (settings.enabled && settings.namespaces.empty()) {
    throw Error(
        "node_pools.enabled is true, but node_pools.namespaces is empty; list the namespaces "
        "whose pods may have pools");
  }
}

}  // namespace polydra::controller
