#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/cli/conformance/checks.hpp"

namespace polydra::core::conformance {
namespace {

constexpr const char* state_subdir = "state_dir";
constexpr const char* root_subdir = "host_root";

std::optional<ProcessDied> death_of(Backend& backend) {
  const auto how = backend.exit_reason();
  if (!how) return std::nullopt;
  auto& process = backend.process();
  return ProcessDied(*how, process.has_hung(), process.suspects().contains(MessageKind::describe));
}

}  // namespace

Session::Session(Config given_config, fs::path library, SideEffects side_effects)
    : config(std::move(given_config)), file(std::move(library)), side_effects_(side_effects) {
  for (const char* subdir : {state_subdir, root_subdir}) make_directories(scratch_ / subdir);
}

Backend& Session::spawn() {
  main_ = std::make_unique<InspectedBackend>(file, config.timeouts);
  return **main_;
}

void Session::open(Backend& backend, const fs::path& host_root) const {
  backend.open({.backend_name = backend.name(),
                .driver_name = settings.driver_name,
                .node_name = config.node_name,
                .host_root = host_root,
                .state_dir = scratch_ / state_subdir,
                .plugin_dir = config.kubernetes.plugins_dir / settings.driver_name,
                .read_only = true,
                .settings = settings.values});
}

Session::Started Session::start_second(const fs::path& host_root, Host host) {
  second_ = std::make_unique<InspectedBackend>(file, config.timeouts);
  auto& started = **second_;
  if (host == Host::abi_1_0) {
    // The backend may well warn that its agent is too old, which is not true of this machine's.
    started.process().divert_log([name = started.name()](log::Level, const std::string& message) {
      log::debug("backend {}, in a host of ABI 1.0: {}", name, message);
    });
    started.describe_for_abi_1_0();
  } else {
    started.describe();
  }
  open(started, host_root);
  return {started, scan_of(started)};
}

Backend& Session::start_without_hardware(const std::string& call) {
  std::optional<Started> idle;
  try {
    idle.emplace(start_second(empty_root()));
  } catch (const Error&) {
    stop_second();  // The check no-hardware has already reported this failure.
    throw Skipped("the backend does not start with an empty host_root, where {} is safe", call);
  }
  if (!idle->scan.devices.empty())
    throw Skipped("the backend lists devices even with an empty host_root, so {} is unsafe", call);
  return idle->backend;
}

std::optional<std::string> Session::side_effects_refusal() const {
  if (description.simulated || side_effects_ == SideEffects::anywhere) return std::nullopt;
  if (reaches_hardware(config, description)) {
    return "this could reset a device that is in use; give --prepare with a --host-root that "
           "simulates the machine, or --allow-side-effects";
  }
  // A simulated host_root is no proof of safety: a backend may write anywhere, or ignore it.
  if (side_effects_ == SideEffects::nowhere)
    return "this lets the backend change files, in host_root and elsewhere; give --prepare";
  return std::nullopt;
}

ScratchAgent& Session::start_agent(std::int64_t shares) {
  if (const auto refusal = side_effects_refusal()) throw Skipped("{}", *refusal);
  require_devices();
  stop_main();  // It may keep devices open, and it has a thread.
  using Use = NodeLedger::Use;
  // An agent may be serving a simulated backend's devices whatever host_root is.
  const bool may_be_served = description.simulated || side_effects_ == SideEffects::anywhere;
  ScratchAgent::Options options{file, settings, Backend::Access::full,
                                reaches_hardware(config, description) ? Use::lock
                                : may_be_served                       ? Use::read
                                                                      : Use::ignore};
  options.settings.shares = shares;
  auto in_dra_mode = config;
  in_dra_mode.mode = Mode::dra;
  try {
    agent_ = std::make_unique<ScratchAgent>(in_dra_mode, std::move(options));
  } catch (const Error& error) {
    throw Skipped("{}", error.what());  // The backend has not run yet, so it is not at fault.
  }
  agent_->start();
  return *agent_;
}

Backend& Session::backend() {
  if (!main_) {
    start_second(config.host_root);
    main_ = std::move(second_);
  }
  return **main_;
}

Backend& Session::backend_with(const std::string& call) {
  if (!description.calls.contains(call))
    throw Skipped("the backend does not have the optional call {}", call);
  return backend();
}

std::optional<ProcessDied> Session::finish(const std::string& check) {
  auto death = second_ ? death_of(**second_) : std::nullopt;
  if (agent_ && agent_->backend() != nullptr) death = death_of(agent_->backend()->unrecorded());
  agent_.reset();
  stop_second();
  for (const char* subdir : {state_subdir, root_subdir}) {
    for (const auto& name : list_directory(scratch_ / subdir))
      created_files.emplace(fmt::format("{} in {}", quote(name), subdir), check);
  }
  if (auto main_death = main_ ? death_of(**main_) : std::nullopt) {
    death = std::move(main_death);
    stop_main();
  }
  return death;
}

void Session::require_devices() const {
  if (scan.devices.empty()) throw Skipped("the backend found no devices");
  if (healthy.empty()) throw Skipped("no device is healthy");
}

fs::path Session::empty_root() const { return scratch_ / root_subdir; }

ClaimDevices Session::claim_for(const std::vector<Device>& devices, Mode mode) const {
  ClaimDevices claim{.holder = "00000000-0000-4000-8000-000000000001", .mode = mode};
  for (const auto& device : devices) {
    claim.devices.push_back({.name = device.name,
                             .hardware_id = device.hardware_id,
                             .request = "devices",
                             .parameters = defaults_of(description.parameters),
                             .on_demand = device.on_demand});
  }
  // This is the only way in which the agent asks about a device that does not exist yet.
  claim.unprepared = std::ranges::any_of(devices, &Device::on_demand);
  return claim;
}

std::vector<std::string> Session::primary_ids() const {
  std::vector<std::string> ids;
  for (const auto& device : healthy) {
    if (!device.secondary) ids.push_back(device.hardware_id);
  }
  return ids;
}

std::int64_t Session::shares_to_try() const {
  const bool can_be_set =
      !description.exclusive && find_option(description.settings, "shares") == nullptr;
  return settings.shares == 0 && can_be_set ? 2 : settings.shares;
}

Scan scan_of(Backend& backend) {
  auto result = backend.scan({.node_labels = TextMap()});
  if (!result.failure) return std::move(result.scan);
  throw Error("{}{}", *result.failure,
              result.wants_node_labels ? " (the backend asked for node labels, and got none)" : "");
}

std::map<std::string, const Device*> by_hardware_id(const Scan& scan) {
  std::map<std::string, const Device*> devices;
  for (const auto& device : scan.devices) devices.emplace(device.hardware_id, &device);
  return devices;
}

std::optional<BackendError> failure_of(Backend& backend, const std::function<void()>& call) {
  try {
    call();
    return std::nullopt;
  } catch (const Error& error) {
    if (backend.exit_reason()) throw;
    const auto* typed = dynamic_cast<const BackendError*>(&error);
    return BackendError(typed != nullptr ? typed->fault() : Fault::other, "{}", error.what());
  }
}

std::optional<std::string> refusal_of(Backend& backend, const std::function<void()>& call) {
  const auto failure = failure_of(backend, call);
  return failure ? std::optional<std::string>(failure->what()) : std::nullopt;
}

bool is_snake_case(std::string_view name) {
  return is_c_identifier(name) && name == lower_case(name) && !name.starts_with('_');
}

// A CDI class has the same syntax, apart from the length.
bool is_label_word(std::string_view word) {
  return word.size() <= max_label_length && is_cdi_id(fmt::format("a/{}=a", word));
}

bool is_vendor_key(std::string_view key) {
  const auto slash = key.find('/');
  if (slash == std::string_view::npos) return false;
  const auto domain = fmt::format(".{}", key.substr(0, slash));
  return is_dns_subdomain(key.substr(0, slash)) && is_label_word(key.substr(slash + 1)) &&
         !domain.ends_with(".kubernetes.io") && !domain.ends_with(".k8s.io");
}

bool is_memory_device(const fs::path& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode) &&
         major(status.st_rdev) == 1;
}

}  // namespace polydra::core::conformance
