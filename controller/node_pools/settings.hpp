#pragma once

#include "controller/objects/meta.hpp"

namespace polydra::controller {

struct Network {
  std::string network;
  std::string subnet;

  [[nodiscard]] std::string text() const { return network + ":" + subnet; }
  bool operator==(const Network&) const = default;
};

/// From "NETWORK:SUBNET".
inline std::optional<Network> parse_network(std::string_view pair) {
  const auto colon = pair.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  Network parsed{std::string(core::trimmed(pair.substr(0, colon))),
                 std::string(core::trimmed(pair.substr(colon + 1)))};
  if (parsed.network.empty() || parsed.subnet.empty()) return std::nullopt;
  return parsed;
}

struct NodePoolSettings {
  using Names = std::vector<std::string>;
  enum class Provider { gke, dry_run };

  bool enabled = false;
  Provider provider = Provider::gke;

  // What tenants may have.
  Names namespaces{};
  std::int64_t max_pools = 10;
  /// 0 for no limit.
  std::int64_t max_nodes_per_pool = 0;
  /// In these five, a final * matches the rest.
  Names allowed_service_accounts{};
  Names allowed_networks{};
  Names allowed_reservations{"*"};
  Names allowed_labels{"*"};
  /// Label keys that nodes get from something else, such as Node Feature Discovery.
  Names assumed_labels{};

  // How pods ask for TPUs.
  std::string extended_resource = "google.com/tpu";
  Names device_classes{"tpu.google.com"};

  // The cloud. The metadata server is asked for those of the first four that are empty.
  std::string project{};
  std::string location{};
  std::string cluster{};
  std::string zone{};
  std::string endpoint = "https://container.googleapis.com";
  std::string ca_file{};
  std::string metadata_host = "169.254.169.254";

  // The nodes.
  std::string service_account{};
  /// Empty for those that suit the account.
  Names oauth_scopes{};
  Names tags{};
  Names pod_labels{};
  TextMap node_labels{};
  TextMap claim_node_labels{{"cloud.google.com/gke-tpu-dra-driver", "true"}};
  Names additional_networks{};
  std::string secondary_disk{};
  std::string disk_type{};
  std::string boot_disk_kms_key{};
  bool secure_boot = true;
  bool confidential_storage = false;
  bool force_on_demand = false;
  std::int64_t max_pods_per_node = 15;

  // Pace.
  std::int64_t concurrency = 3;
  Duration deletion_delay = 30s;
  Duration first_retry = 10s;
  Duration resync = 1min;
  Duration operation_timeout = 30min;

  [[nodiscard]] bool serves(const std::string& namespace_name) const;
};

Settings node_pool_settings(NodePoolSettings& settings);

/// Throws if the job is switched on without what it needs to run.
void check_node_pool_settings(const NodePoolSettings& settings);

}  // namespace polydra::controller
