#pragma once

#include "controller/configs/accelerator_config.hpp"
#include "controller/rollouts/progress.hpp"
#include "controller/runtime/api.hpp"

namespace polydra::controller {

struct InstallerJob {
  enum class State {
    running,
    succeeded,
    failed,
    /// A host check that has exited with 1.
    answered_no,
  };
  State state = State::running;
  std::string message{};

  static Watched watched() {
    return {resources::jobs.with("status{conditions}"),
            label_query("app.kubernetes.io/component=installer"), true};
  }
  static std::optional<InstallerJob> parse(const Json& object);
  bool operator==(const InstallerJob&) const = default;
};

/// A new one for each version of the Node.
std::string new_job_name(const Node& node, Phase phase, Part part);

/// Of the host check in the phase `checking`, and otherwise of the installer.
Json job_manifest(const AcceleratorConfig& config, const RolloutSpec& spec, const Node& node,
                  const Progress& progress, const std::string& namespace_name);

/// What the Job's pod says of why it has ended badly or not begun; may be empty.
std::string pod_trouble(Api& api, const ObjectName& job);

}  // namespace polydra::controller
