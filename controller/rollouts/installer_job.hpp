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
    not_host_managed,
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

/// The name differs for each resourceVersion of the Node.
std::string new_job_name(const Node& node, Phase phase, Part part);

/// The Job of the host check or of the validation in their phases, and otherwise the installer's.
Json job_manifest(const AcceleratorConfig& config, const RolloutSpec& spec, const Node& node,
                  const Progress& progress, const std::string& namespace_name);

Json tool_job(const AcceleratorConfig& config, const RolloutSpec& spec, const Installer& tool,
              const Node& node, const ObjectName& name);

/// The ResourceClaimTemplate by which a validation claims all of a node's devices of that class.
Json validation_template(const AcceleratorConfig& config, const std::string& device_class,
                         const std::string& namespace_name);

/// Says that `what` has no image for the node's system, and how to give it one.
std::string no_image_for(const Node& node, std::string_view what);

/// What the Job's pod says of why it has ended badly or not begun; may be empty.
std::string pod_failure(Api& api, const ObjectName& job);

}  // namespace polydra::controller
