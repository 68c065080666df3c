// What the messages between the agent and a host process carry.
#pragma once

#include "core/model/claim_devices.hpp"
#include "core/model/description.hpp"
#include "core/model/edits.hpp"

namespace polydra::core {

struct OpenRequest {
  std::string backend_name;
  std::string driver_name;
  std::string node_name;
  std::string host_root;
  std::string state_dir;
  std::string plugin_dir;
  bool read_only = false;
  TextMap settings{};
};

struct ScanRequest {
  std::optional<TextMap> node_labels{};
};

struct ScanResult {
  Scan scan{};
  /// Why the scan failed. It is not thrown, because the agent must still learn that the backend
  /// wants labels.
  std::optional<std::string> failure{};
  /// The backend has asked for the node's labels, so the agent should keep them fresh.
  bool wants_node_labels = false;
  /// Why the host notices changes to the hardware later than it should.
  std::vector<std::string> degradations{};
};

/// Payloads are MessagePack, which unlike JSON carries a backend's bytes as they are, for the agent
/// to validate. Members go by name, so the agent and the host program may be of different releases.
/// Both functions exist for the types that payloads.cpp lists.
template <class Payload>
std::string encode(const Payload& payload);

template <class Payload>
Payload decode(const std::string& bytes);

}  // namespace polydra::core
