#include <csignal>

#include "controller/kubectl/commands.hpp"

namespace polydra::controller::kubectl {
namespace {

constexpr int usage_status = 2;

int run_command(int argc, char** argv) {
  CLI::App app{"Finds, drains and repairs the accelerators of a cluster.", "kubectl polydra"};
  app.require_subcommand(1)->fallthrough();
  GlobalFlags flags;
  app.add_option("--kubeconfig", flags.kubeconfig);
  app.add_option("--context", flags.context);
  app.add_option("-n,--namespace", flags.namespace_name);
  Commands commands(app);
  add_fleet_commands(commands);
  add_maintenance_commands(commands);
  add_diagnosis_commands(commands);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_status;
  }
  Session session(flags);
  return commands.chosen()(session);
}

}  // namespace
}  // namespace polydra::controller::kubectl

int main(int argc, char** argv) {
  try {
    return polydra::controller::kubectl::run_command(argc, argv);
  } catch (const std::exception& error) {
    polydra::controller::kubectl::print_note(error.what());
    return 1;
  }
}
