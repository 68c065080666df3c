// The conformance suite tests a library against sdk/include/polydra/backend.h. It opens the backend
// in the real host process, read-only except in prepare_checks.cpp. Each *_checks.cpp file holds
// one group of checks.
#pragma once

#include <algorithm>

#include "core/base/finding.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/trial/scratch_agent.hpp"

namespace polydra::core::conformance {

/// Thrown by a check that does not apply to this backend or machine. The message says why.
class Skipped : public Error {
 public:
  using Error::Error;
};

/// Thrown by a check that saw the backend's process die.
class ProcessDied : public Error {
 public:
  /// `how` completes "its process", as in "hung in open for 10 s and was killed".
  ProcessDied(const std::string& how, bool hung, bool while_loading = false)
      : Error("{}", how), hung(hung), while_loading(while_loading) {}

  bool hung;
  bool while_loading;
};

/// The hardware id, and the name, of a device that no backend lists.
inline constexpr const char* unknown_id = "no-such-device";

/// What one check found wrong. Each message is kept once, however many devices or calls cause it.
struct Violations {
  /// The backend breaks the ABI's contract.
  std::vector<std::string> errors{};
  /// The ABI allows it, but the author probably did not intend it.
  std::vector<std::string> warnings{};
  /// These are shown whatever the outcome, and do not change it.
  std::vector<std::string> notes{};

  template <class... Args>
  void error(fmt::format_string<Args...> format, Args&&... args) {
    add_once(errors, fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    add_once(warnings, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  static void add_once(std::vector<std::string>& messages, std::string message) {
    if (std::ranges::count(messages, message) == 0) messages.push_back(std::move(message));
  }
};

/// A made-up claim that the suite asks the backend about. It is never prepared.
struct SampleClaim {
  /// Names the claim in messages, such as "admin access".
  std::string label;
  ClaimDevices claim;
  /// The backend's first answer, once it has accepted the claim.
  ClaimEdits edits{};
};

/// One run of the suite: the backend's processes, and what earlier checks learned for later ones.
class Session {
 public:
  Session(Config given_config, fs::path library, SideEffects side_effects);

  /// Starts the main process without calling it.
  Backend& spawn();
  void open(Backend& backend, const fs::path& host_root) const;
  /// Returns the main process. If it died in an earlier check, a new one is started and opened.
  Backend& backend();
  /// Like backend(), but throws Skipped unless the backend has this optional call.
  Backend& backend_with(const std::string& call);

  struct Started {
    Backend& backend;
    Scan scan;
  };
  /// Starts, opens and scans another process, which lives until the check ends.
  enum class Host { current, abi_1_0 };
  Started start_second(const fs::path& host_root, Host host = Host::current);
  /// Starts a second process that sees no hardware, where `call` can do no harm. Throws Skipped if
  /// there can be none.
  Backend& start_without_hardware(const std::string& call);
  void stop_second() { second_.reset(); }
  void stop_main() { main_.reset(); }

  /// Why no check may have side effects, and how to allow them; nothing if they are allowed.
  [[nodiscard]] std::optional<std::string> side_effects_refusal() const;
  /// Starts the backend with full access and a state_dir of its own. When the check ends, whatever
  /// it has left prepared is unprepared. Throws Skipped unless side effects are allowed.
  ScratchAgent& start_agent(std::int64_t shares);

  /// Call after each check. Records the files that the backend created, and returns how a process
  /// died, if one did.
  std::optional<ProcessDied> finish(const std::string& check);

  /// Throws Skipped unless some device is healthy.
  void require_devices() const;
  /// An empty directory, which stands for a machine without hardware.
  [[nodiscard]] fs::path empty_root() const;
  /// A claim for exactly these devices, with the default parameters. It is marked as unprepared if
  /// one of them is made on demand.
  [[nodiscard]] ClaimDevices claim_for(const std::vector<Device>& devices, Mode mode) const;
  /// The hardware ids of the healthy primary devices.
  [[nodiscard]] std::vector<std::string> primary_ids() const;
  /// The setting `shares` if it is given, and otherwise 2 if an operator could give that.
  [[nodiscard]] std::int64_t shares_to_try() const;
  /// Where a fault goes that only ABI 1.1 rules out. A backend built for 1.0 must still pass.
  std::vector<std::string>& faults_since_1_1(Violations& found) const {
    return description.abi_minor == 0 ? found.warnings : found.errors;
  }

  const Config config;
  const fs::path file;
  /// Empty if describe succeeded.
  std::optional<BackendError> describe_failure;
  Description description;
  BackendSettings settings;
  /// The first scan, before validation.
  Scan scan;
  /// The healthy devices, after validation.
  std::vector<Device> healthy;
  std::vector<SampleClaim> accepted;
  /// Maps each file that the backend created to the check during which it appeared.
  TextMap created_files;

 private:
  const SideEffects side_effects_;
  /// Holds the state_dir of the read-only processes, and the empty host_root.
  const ScratchDir scratch_{"polydra-check"};
  std::unique_ptr<InspectedBackend> main_;
  std::unique_ptr<InspectedBackend> second_;
  std::unique_ptr<ScratchAgent> agent_;
};

struct Check {
  const char* name;
  /// Adds what is wrong to the violations and returns a summary of what it saw, or throws.
  std::string (*run)(Session&, Violations&);
  const char* rule;
  const char* fix;
  /// If this check throws, all later checks are skipped.
  bool required = false;
};

/// The groups run in this order, because later checks use what earlier ones stored in the session.
std::vector<Check> library_checks();
std::vector<Check> device_checks();
std::vector<Check> sharing_checks();
std::vector<Check> edits_checks();
std::vector<Check> call_checks();
std::vector<Check> abi_1_1_checks();
std::vector<Check> process_checks();
std::vector<Check> prepare_checks();

/// Scans with no node labels. Throws if the backend fails the scan.
Scan scan_of(Backend& backend);
std::map<std::string, const Device*> by_hardware_id(const Scan& scan);

/// Returns the backend's reason if it fails the call. Throws if its process dies instead.
std::optional<std::string> refusal_of(Backend& backend, const std::function<void()>& call);
/// Like refusal_of, with the kind of fault.
std::optional<BackendError> failure_of(Backend& backend, const std::function<void()>& call);

/// Asks for the edits of each accepted claim again, and reports those that have changed.
void compare_edits(const Session& session, Backend& backend, std::string_view when,
                   Violations& found);

/// Returns the edits of the devices, followed by those of the requests.
std::vector<Edits> parts_of(const ClaimEdits& edits);
/// Whether a container would get no node, mount, variable or hook.
bool gives_nothing(const ClaimEdits& edits);
std::vector<NodeEdit> nodes_in(const ClaimEdits& edits);
inline const std::string& host_path_of(const NodeEdit& node) {
  return node.host_path.empty() ? node.path : node.host_path;
}
/// Reports a path from which a runtime could not read a node's type and numbers.
void validate_node(const fs::path& host_root, const std::string& path, Violations& found);

bool is_snake_case(std::string_view name);
/// Whether the text is valid as a label's value, or as the name in a label's key.
bool is_label_word(std::string_view word);
/// Whether the key is like "example.com/name", outside the domains that Kubernetes reserves.
bool is_vendor_key(std::string_view key);
/// Whether the path leads to /dev/null, /dev/urandom or another device that every container has.
bool is_memory_device(const fs::path& path);

}  // namespace polydra::core::conformance
