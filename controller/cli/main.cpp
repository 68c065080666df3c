#include <CLI/CLI.hpp>
#include <csignal>

#include "controller/cli/commands.hpp"
#include "core/config/command_words.hpp"

namespace polydra::controller {
namespace {

constexpr int usage_status = 2;

void add_settings(CLI::App& command, core::CommandLine& line) {
  Config unused;
  const auto settings = settings_of(unused);
  core::add_setting_flags(command, settings, line,
                          "A TOML file with the keys that these flags are named after",
                          "Settings (also keys of the file, and POLYDRA_CONTROLLER_* variables)");
  for (const auto& setting : settings) {
    if (setting.default_value == "true" || setting.default_value == "false")
      command.get_option("--" + core::flag_for(setting.name))->type_name("BOOL");
  }
}

int run_command(int argc, char** argv) {
  CLI::App app{"Polydra's optional jobs for a whole cluster.", "polydra-controller"};
  app.set_version_flag("--version", "polydra-controller " POLYDRA_VERSION);
  app.require_subcommand(1);
  core::CommandLine line;
  add_settings(*app.add_subcommand("run", "Run the controller"), line);
  std::string pod_file;
  auto* explaining = app.add_subcommand(
      "explain", "Print the variables and the node pool that a pod would get; contacts nothing");
  explaining->add_option("POD.yaml", pod_file, "The pod, then its owners and claims; - for stdin")
      ->required();
  add_settings(*explaining, line);
  ReporterOptions reporter;
  auto* reporting = app.add_subcommand(
      "report-node", "Keep reporting this node's labels, for the job node_labels to apply");
  reporting->add_option("--node-name", reporter.node_name, "The name of this Node")->required();
  reporting->add_option("--sys-dir", reporter.sys_dir, "Where the node's sysfs is")
      ->check(CLI::ExistingDirectory)
      ->capture_default_str();
  reporting->add_option("--feature-dir", reporter.feature_dir, "The agent's labels.feature_dir")
      ->capture_default_str();
  add_settings(*reporting, line);
  try {
    app.parse(core::reversed_words(argc, argv));
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty() && error.get_exit_code() != 0) {
      const auto words = app.remaining();
      fmt::print(
          stderr,
          "polydra-controller: {}start with the command run, explain or report-node; see --help\n",
          words.empty() ? "" : quote(words[0]) + " is no command; ");
      return usage_status;
    }
    return app.exit(error) == 0 ? 0 : usage_status;
  }
  const auto config = load_config(line);
  log::set_level(config.log_level);
  log::set_format(config.log_format);
  warn_of_unknown_variables();
  if (reporting->parsed()) return report_node(config, reporter);
  return explaining->parsed() ? explain(config, pod_file) : run(config);
}

}  // namespace
}  // namespace polydra::controller

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return polydra::controller::run_command(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "polydra-controller: {}\n", polydra::core::printable(error.what(), 4000));
    return 1;
  }
}
