// `polydra backend try`: takes one claim through the agent's prepare and unprepare.
#include "core/base/terminal.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/trial/scratch_agent.hpp"
#include "core/cli/trial/trial_output.hpp"

namespace polydra::core {
namespace {

/// A bare name that is not in the working directory is that of an installed backend.
fs::path find_library(const Config& config, const fs::path& given) {
  if (given.has_parent_path() || path_exists(given)) return fs::absolute(given);
  const auto installed = backend_file(config.backend_dir, given.stem());
  if (path_exists(installed)) return installed;
  throw Error("there is no backend {} in the working directory or in {}", quote(given.native()),
              config.backend_dir.native());
}

Description description_of(const Config& config, const fs::path& library) {
  const InspectedBackend backend(library, config.timeouts);
  try {
    return backend->describe();
  } catch (const Error& error) {
    throw Error("{} is refused: {}; polydra backend check gives details", library.native(),
                error.what());
  }
}

/// Throws if the trial could disturb real hardware, and the user has not allowed that.
Backend::Access access_for(const Config& config, const Description& description,
                           const Trial& trial) {
  if (trial.allow_side_effects || !reaches_hardware(config, description))
    return Backend::Access::full;
  const auto& calls = description.calls;
  if (!trial.reset && !calls.contains("prepare") && !calls.contains("unprepare"))
    return Backend::Access::read_only;
  throw Error(
      "backend {} may reset or change real devices, since host_root {} is this machine; give "
      "--host-root a directory of files that simulate one, or, if nothing is using the devices, "
      "add --allow-side-effects",
      trial.file.stem().native(), config.host_root.native());
}

void require_supported(const Config& config, const Description& description, const Trial& trial) {
  // A mistyped path would pass for a simulated machine.
  if (!description.simulated && !path_exists(config.host_root))
    throw Error("there is no host_root {}; check --host-root", config.host_root.native());
  if (trial.reset && !description.calls.contains("reset"))
    throw Error("backend {} has no reset call; leave out --reset", trial.file.stem().native());
  if (config.mode == Mode::device_plugin && !trial.parameters.empty())
    throw Error("device-plugin mode has no parameters; leave out --parameter, or add --mode dra");
  if (trial.parameters.contains("kind") && description.kinds.empty())
    print_note("the backend describes no config kind, so the agent ignores the parameter kind");
}

[[noreturn]] void refuse_unknown_device(const std::string& given, const Snapshot& snapshot,
                                        const Config& config, const std::string& backend) {
  std::vector<std::string> names;
  std::vector<std::string> names_and_ids;
  for (const auto& known : snapshot.devices) {
    names.push_back(known.device.name);
    names_and_ids.insert(names_and_ids.end(), {known.device.name, known.device.hardware_id});
  }
  if (names.empty()) {
    throw Error(
        "backend {} lists no devices with host_root {}; check --host-root, and the backend's "
        "settings, which are flags that start with --{}-",
        backend, config.host_root.native(), flag_for(backend));
  }
  throw Error("backend {} has no device {}; the nearest is {}, and it lists {}", backend,
              quote(given), nearest(given, names_and_ids), printable(join(names), 400));
}

std::vector<Device> find_devices(ScratchAgent& agent, const Config& config, const Trial& trial) {
  const auto snapshot = agent.snapshot();
  const auto& all = snapshot->devices;
  std::vector<Device> devices;
  for (const auto& given : trial.devices) {
    const auto* known = snapshot->find(given);
    const auto by_id =
        std::ranges::find(all, given, [](const auto& one) { return one.device.hardware_id; });
    if (known == nullptr && by_id == all.end())
      refuse_unknown_device(given, *snapshot, config, trial.file.stem());
    const auto& device = (known != nullptr ? *known : *by_id).device;
    if (std::ranges::count(devices, device) > 0)
      throw Error("device {} is given twice", device.name);
    if (const auto holder = agent.other_holder(device))
      throw Error("{} is in use: {}; try another device, or delete its pods", device.name, *holder);
    devices.push_back(device);
  }
  return devices;
}

/// The values have no JSON types, so each is read as the type that its parameter has.
OpaqueConfig claim_config(const TextMap& parameters, const std::string& driver) {
  GivenValues values;
  for (const auto& [name, text] : parameters) values[name] = {.text = text};
  return {.requests = {trial_request}, .driver = driver, .parameters = std::move(values)};
}

/// Keeps the report. Text is printed as it comes, so that it shows where a slow backend stands.
class TrialPrinter {
 public:
  TrialPrinter(TrialReport report, Output output) : report_(std::move(report)), output_(output) {}

  void add(const RecordedCall& call) {
    report_.calls.push_back(call);
    // Nothing is thrown when a process ends badly, since the work goes on without it.
    if (call.name == "close" && call.failure) report_.errors.push_back(*call.failure + " in close");
    show_text(call_text(call));
  }

  void add_spec(std::string spec, std::vector<std::string> ids) {
    report_.spec = std::move(spec);
    report_.cdi_ids = std::move(ids);
    show_text(spec_text(report_));
  }

  /// Keeps the step's failure for the end.
  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      report_.errors.emplace_back(error.what());
    }
  }

  /// Returns the exit status.
  [[nodiscard]] int end() const {
    if (output_ == Output::json) show(trial_json(report_));
    for (const auto& error : report_.errors) print_note(error);
    return report_.errors.empty() ? 0 : 1;
  }

 private:
  // A terminal that has gone away must not keep the devices from being unprepared.
  void show_text(const std::string& text) {
    if (output_ != Output::text || is_output_lost_) return;
    try {
      show(text);
    } catch (const Error& error) {
      is_output_lost_ = true;
      report_.errors.emplace_back(error.what());
    }
  }

  TrialReport report_;
  const Output output_;
  bool is_output_lost_ = false;
};

}  // namespace

int try_backend(const Config& given_config, const Trial& trial, Output output) {
  auto config = config_for_file(given_config, trial.file);
  if (config.mode == Mode::standalone) {
    print_note("standalone mode prepares nothing, so this shows dra mode");
    config.mode = Mode::dra;
  }
  const auto library = find_library(config, trial.file);
  const auto description = description_of(config, library);
  const auto settings = settings_for(config, library.stem(), description);
  require_supported(config, description, trial);
  using Use = NodeLedger::Use;
  const auto node_ledger = !trial.allow_side_effects               ? Use::ignore
                           : reaches_hardware(config, description) ? Use::lock
                                                                   : Use::read;

  TrialPrinter printer({library.stem(), settings.driver_name, config.mode}, output);
  ScratchAgent agent(config, {library, settings, access_for(config, description, trial),
                              node_ledger, [&](const RecordedCall& call) { printer.add(call); }});
  printer.attempt([&] {
    agent.start();
    const auto devices = find_devices(agent, config, trial);
    auto claim = agent.claim_for(devices);
    claim.configs = {claim_config(trial.parameters, settings.driver_name)};
    const auto record = agent.prepare(claim);
    printer.add_spec(agent.spec_of(record), agent.cdi_ids(record));
    agent.clean_up();
    if (!trial.reset) return;
    for (const auto& device : devices) agent.reset(device);
  });
  printer.attempt([&] { agent.clean_up(); });
  printer.attempt([&] { agent.close(); });
  return printer.end();
}

}  // namespace polydra::core
