// What a claim's containers are given: device nodes, mounts and variables.
#pragma once

#include <map>
#include <optional>
#include <polydra/claim.hpp>
#include <polydra/sinks.hpp>
#include <string>
#include <vector>

#include "tpu/rules/machine.hpp"
#include "tpu/rules/variables.hpp"

namespace polydra::tpu {

/// The name of the variable that says which claim holds a device.
std::string claim_variable(const std::string& device_name);

/// Whether one of the patterns is the name, or its beginning followed by "*".
bool is_omitted(const std::string& name, const std::vector<std::string>& patterns);

constexpr const char* omit_env_parameter = "omit_env";
constexpr const char* visible_chips_parameter = "visible_chips";
constexpr const char* container_log_dir = "/tmp/tpu_logs";

struct DeviceEdits {
  std::vector<std::string> nodes;
  Variables variables;
};

struct RequestEdits {
  Variables variables;
  std::optional<Mount> logs;
  std::vector<std::string> omitted{};  ///< Patterns, for the variables that the agent adds.
  std::optional<Mount> vbar{};         ///< The directory of the vbar control agent's socket.
};

struct Edits {
  std::vector<DeviceEdits> devices;  ///< In the claim's order.
  std::map<std::string, RequestEdits> requests;
};

struct EditContext {
  std::string log_dir;  ///< The claim's own, on the host.
  std::string vbar_url;
  bool adopted = false;                        ///< Google's driver prepared the claim.
  std::optional<std::int64_t> metrics_port{};  ///< Nothing if libtpu is not told to serve any.
};

/// Nodes come from `hardware`, which may be newer than `machine`. Throws std::runtime_error for
/// chips that are lost or do not work together, and for a parameter that does not suit them.
Edits plan_edits(const Claim& claim, const Machine& machine, const Hardware& hardware,
                 const EditContext& context);

}  // namespace polydra::tpu
