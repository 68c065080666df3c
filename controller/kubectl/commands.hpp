// Each group of commands adds itself to the parser. CLI11 is slow to compile, so only the files of
// this directory include this header, and its subdirectories do not.
#pragma once

#include <CLI/CLI.hpp>

#include "controller/kubectl/session.hpp"

namespace polydra::controller::kubectl {

class Commands {
 public:
  /// Returns the exit status.
  using Action = std::function<int(Session&)>;

  explicit Commands(CLI::App& app) : app_(app) {}

  CLI::App& add(const std::string& name, const std::string& summary, Action action) {
    auto* command = app_.add_subcommand(name, summary);
    actions_[command] = std::move(action);
    return *command;
  }

  [[nodiscard]] const Action& chosen() const { return actions_.at(app_.get_subcommands().front()); }

 private:
  CLI::App& app_;
  std::map<const CLI::App*, Action> actions_;
};

/// Adds -o and --output, which set `json`.
inline void add_output_flag(CLI::App& command, bool& json) {
  command
      .add_option_function<std::string>(
          "-o,--output", [&json](const std::string& word) { json = word == "json"; },
          "text or json")
      ->check(CLI::IsMember({"text", "json"}))
      ->type_name("FORMAT");
}

/// devices and why
void add_fleet_commands(Commands& commands);
/// cordon, drain, reset and uncordon
void add_maintenance_commands(Commands& commands);
/// doctor and bundle
void add_diagnosis_commands(Commands& commands);

}  // namespace polydra::controller::kubectl
