#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/config/options.hpp"

namespace polydra::core {

struct NodeEdit {
  std::string path;
  std::string host_path{};
  std::string permissions{};
  bool operator==(const NodeEdit&) const = default;
};

struct MountEdit {
  std::string path;
  std::string host_path;
  std::string options{};
  std::string type{};
  bool operator==(const MountEdit&) const = default;
};

struct HookEdit {
  std::string stage;
  std::string path;
  std::vector<std::string> args{};
  std::vector<std::string> env{};
  std::uint32_t timeout_seconds = 0;
  bool operator==(const HookEdit&) const = default;
};

struct Edits {
  std::vector<NodeEdit> nodes{};
  std::vector<MountEdit> mounts{};
  TextMap env{};
  std::vector<HookEdit> hooks{};
  /// Patterns for the agent's own variables that must be left out. A final * matches any ending.
  std::vector<std::string> omitted_env{};
  bool operator==(const Edits&) const = default;
};

/// What containers need for one holder's devices.
struct ClaimEdits {
  /// In the order of the claim's devices.
  std::vector<Edits> devices{};
  std::map<std::string, Edits> requests{};
  bool operator==(const ClaimEdits&) const = default;
};

}  // namespace polydra::core
