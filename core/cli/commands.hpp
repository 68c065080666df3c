// The subcommands of `polydra`. Each returns the exit status, or throws.
#pragma once

#include "core/base/finding.hpp"
#include "core/model/settings/load.hpp"

namespace polydra::core {

int serve(const CommandLine& line);

enum class Output { text, json };

/// Loads the configuration for a command other than serve. These log only warnings by default.
Config load_for_command(const CommandLine& line);

int check_config(const CommandLine& line, Output output);
int doctor(const CommandLine& line, Output output);
/// What `config check -o json` and `doctor` print.
Json checked_config_json(const CommandLine& line);
Findings doctor_findings(const CommandLine& line);

/// Writes a bug report's archive to the file, or to standard output if none is named.
int write_node_bundle(const CommandLine& line, const std::string& file);
/// Prints what the kubectl plugin needs to make that archive itself.
int print_unredacted_bundle(const CommandLine& line);

/// Where the conformance suite may let a backend change things. A simulated backend always may.
enum class SideEffects { nowhere, on_simulated_root, anywhere };
int check_backend(const Config& config, const fs::path& file, SideEffects side_effects,
                  Output output);

struct Trial {
  fs::path file{};
  /// Names or hardware ids.
  std::vector<std::string> devices{};
  TextMap parameters{};
  bool allow_side_effects = false;
  bool reset = false;
};
int try_backend(const Config& config, const Trial& trial, Output output);

/// A device is listed if it passes every filter that is set.
struct DeviceFilter {
  /// Names of devices or of backends. A chip's name also selects what overlaps it.
  std::vector<std::string> names{};
  bool unhealthy = false;
  bool cordoned = false;
  bool held = false;
  /// The table also has the partitions and trays that it would fold into their chips.
  bool all = false;
};

int list_devices(const Config& config, const DeviceFilter& filter, Output output);
/// Runs until it is interrupted or its output is closed.
int watch_devices(const Config& config, const DeviceFilter& filter, Output output);
int list_claims(const Config& config, Output output);
/// Asks the running agent, and loads no backend.
int probe(const Config& config, bool for_readiness);

/// `name` may be "DRIVER/NAME", and must be if several drivers have such a device.
int forget_device(const Config& config, const std::string& name);
int forget_claim(const Config& config, const std::string& uid, bool skip_cleanup);

// In these three, `name` is as for forget_device.
int cordon_device(const Config& config, const std::string& name, const std::string& reason);
int uncordon_device(const Config& config, const std::string& name);
int reset_device(const Config& config, const std::string& name);
/// Runs the command while no agent has the backend open, and returns the command's status.
int release_backend(const Config& config, const std::string& name,
                    std::vector<std::string> command);

}  // namespace polydra::core
