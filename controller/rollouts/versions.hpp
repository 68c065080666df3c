// What a node's backend says that it runs.
#pragma once

#include "controller/configs/rollout_spec.hpp"
#include "controller/objects/device_slice.hpp"
#include "controller/objects/node.hpp"
#include "controller/runtime/cache.hpp"

namespace polydra::controller {

/// The distinct versions among a node's devices. None if nothing is reported.
class Reported {
 public:
  void add(Part part, const std::string& version);

  [[nodiscard]] bool is_silent(Part part) const { return !versions_.contains(part); }
  /// Every device that reports one has that version.
  [[nodiscard]] bool is_at(Part part, const std::string& wanted) const;
  /// Joined by commas.
  [[nodiscard]] std::string text(Part part) const;

 private:
  std::map<Part, std::set<std::string>> versions_;
};

/// "2.9" is 2.9.0, and 19.6.0.1 is 19.6.0+1. A wanted version of three parts takes any fourth.
bool is_version(const std::string& reported, const std::string& wanted);

/// From ResourceSlices; for a node without any, as in device-plugin mode, from its feature labels.
class VersionIndex {
 public:
  VersionIndex(const RolloutSpec& spec, const Objects<DeviceSlice>& slices);

  [[nodiscard]] Reported of(const Node& node) const;

 private:
  std::string backend_;
  std::map<std::string, Reported> by_node_;
};

}  // namespace polydra::controller
