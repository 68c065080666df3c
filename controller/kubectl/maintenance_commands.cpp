#include "controller/kubectl/commands.hpp"
#include "controller/kubectl/maintenance/device_commands.hpp"

namespace polydra::controller::kubectl {
namespace {

struct DeviceCommand {
  const char* name;
  const char* summary;
  void (*run)(Api&, const MaintenanceOptions&);
  const char* timeout;
  const char* reason_help;
  const char* footer;
};

constexpr const char* cordon_reason_help = "Why; it is shown wherever the cordon is";

constexpr DeviceCommand cordon_command{
    "cordon",
    "Keep new pods off a device, and off all that overlaps it",
    cordon_device,
    "1m",
    cordon_reason_help,
    R"(Pods that have the device keep it. The cordon outlasts restarts and reboots.

Examples:
  kubectl polydra cordon node-1 npu0 --reason "RMA 4711"
  # Name the driver if two of the node's drivers have a device of that name
  kubectl polydra cordon node-1 tenstorrent.com/tt-1)"};

constexpr DeviceCommand drain_command{
    "drain",
    "Cordon a device, and evict the pods that hold it",
    drain_device,
    "5m",
    cordon_reason_help,
    R"(It respects disruption budgets, and returns when the pods are gone. The node's
other pods stay. A pod without a controller is evicted too, and does not come
back.

Examples:
  kubectl polydra drain node-1 npu0 --reason "RMA 4711"
  # Wait up to an hour for budgets, but give each pod only 10 s to end
  kubectl polydra drain node-1 npu0 --timeout 1h --grace-period 10)"};

constexpr DeviceCommand reset_command{
    "reset",
    "Reset a device that no pod holds",
    reset_device,
    "5m",
    "Why; it is shown in the Event on the Node",
    R"(If the device's backend cannot reset it, the error names the vendor's way.

Examples:
  kubectl polydra drain node-1 tt-1
  kubectl polydra reset node-1 tt-1 --reason "hung"
  kubectl polydra uncordon node-1 tt-1)"};

constexpr DeviceCommand uncordon_command{
    "uncordon",
    "Return a cordoned device to service",
    uncordon_device,
    "1m",
    "Why; it is part of the request, which an audit log can keep",
    R"(Name the device that was cordoned. One that is still unhealthy gets no pods.

Examples:
  kubectl polydra uncordon node-1 npu0)"};

int run_until_interrupted(const DeviceCommand& command, Session& session,
                          const MaintenanceOptions& options) {
  constexpr int status_after_signal = 128;
  catch_interruptions();
  try {
    command.run(session.api(), options);
    return 0;
  } catch (const Error& error) {
    if (caught_signal() == 0) throw;
    print_note(error.what());
    return status_after_signal + caught_signal();
  }
}

CLI::App& add_device_command(Commands& commands, const DeviceCommand& command,
                             const std::shared_ptr<MaintenanceOptions>& options) {
  auto& app = commands.add(command.name, command.summary, [&command, options](Session& session) {
    return run_until_interrupted(command, session, *options);
  });
  const auto require_name = [](const std::string& text) {
    return std::string(text.empty() ? "it is empty" : "");
  };
  app.add_option("NODE", options->node, "The node's name")->required()->check(require_name);
  app.add_option("DEVICE", options->device, "NAME or DRIVER/NAME, as the command devices shows it")
      ->required()
      ->check(require_name);
  app.add_option("--reason", options->reason, command.reason_help);
  const auto set_timeout = [options](const std::string& text) {
    options->timeout = std::chrono::ceil<std::chrono::seconds>(parse_timeout("--timeout", text));
  };
  set_timeout(command.timeout);
  app.add_option_function<std::string>("--timeout", set_timeout,
                                       "How long to wait, such as 30s or 5m; 0 for no limit")
      ->type_name("DURATION")
      ->default_str(command.timeout);
  app.footer(command.footer);
  return app;
}

}  // namespace

void add_maintenance_commands(Commands& commands) {
  add_device_command(commands, cordon_command, std::make_shared<MaintenanceOptions>());
  const auto draining = std::make_shared<MaintenanceOptions>();
  add_device_command(commands, drain_command, draining)
      .add_option_function<std::int64_t>(
          "--grace-period",
          [draining](std::int64_t seconds) {
            if (seconds >= 0) draining->grace_seconds = seconds;
          },
          "How long each pod may take to end; if negative or not given, the pod says")
      ->type_name("SECONDS");
  add_device_command(commands, reset_command, std::make_shared<MaintenanceOptions>());
  add_device_command(commands, uncordon_command, std::make_shared<MaintenanceOptions>());
}

}  // namespace polydra::controller::kubectl
