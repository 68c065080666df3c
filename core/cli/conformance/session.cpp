#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/cli/conformance/checks.hpp"

namespace polydra::core::conformance {
namespace {

constexpr const char* state_subdir = "state_dir";
constexpr const char* root_subdir = "host_root";

fs::path make_scratch_dir() {
  // A container's root file system is often read-only, but its /dev/shm is writable.
  for (const auto& parent : {environment_variable("TMPDIR").value_or("/tmp"), {"/dev/shm"}}) {
    auto name = fs::absolute(parent).string() + "/polydra-check-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) continue;
    for (const char* subdir : {state_subdir, root_subdir})
      make_directories(fs::path(name) / subdir);
    return name;
  }
  throw Error("cannot create a scratch directory; set TMPDIR to a directory that you can write");
}

}  // namespace

Session::Session(Config given_config, fs::path library)
    : config(std::move(given_config)), file(std::move(library)), scratch_(make_scratch_dir()) {}

Session::~Session() {
  stop_second();
  stop_main();
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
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

Session::Started Session::start_second(const fs::path& host_root) {
  second_ = std::make_unique<InspectedBackend>(file, config.timeouts);
  auto& started = **second_;
  started.describe();
  open(started, host_root);
  return {started, scan_of(started)};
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
  const auto death_of = [](auto& running) -> std::optional<ProcessDied> {
    const auto how = running ? (*running)->exit_reason() : std::nullopt;
    if (!how) return std::nullopt;
    auto& process = (*running)->process();
    return ProcessDied(*how, process.has_hung(),
                       process.suspects().contains(MessageKind::describe));
  };
  auto death = death_of(second_);
  stop_second();
  for (const char* subdir : {state_subdir, root_subdir}) {
    for (const auto& name : list_directory(scratch_ / subdir))
      created_files.emplace(fmt::format("{} in {}", quote(name), subdir), check);
  }
  if (auto main_death = death_of(main_)) {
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
                             .parameters = defaults_of(description.parameters)});
  }
  return claim;
}

std::vector<std::string> Session::primary_ids() const {
  std::vector<std::string> ids;
  for (const auto& device : healthy) {
    if (!device.secondary) ids.push_back(device.hardware_id);
  }
  return ids;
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

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace polydra::core::conformance
