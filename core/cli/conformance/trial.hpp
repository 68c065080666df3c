#pragma once

#include "core/cli/conformance/rules.hpp"
#include "core/cli/conformance/trial_claims.hpp"
#include "core/cli/inspection/inspected_backend.hpp"

namespace polydra::core {

/// Thrown by a check that has nothing to look at.
class Skipped : public Error {
 public:
  using Error::Error;
};

/// One library, put through its calls. Each public check adds what is wrong to `faults` and returns
/// a summary of what it saw, or throws. They build on each other, in the order given here.
class Trial {
 public:
  Trial(Config config, fs::path file);
  ~Trial();

  std::string file(Faults& faults);
  std::string loads(Faults& faults);
  std::string exports(Faults& faults);
  std::string abi(Faults& faults);
  std::string description(Faults& faults);
  std::string open(Faults& faults);
  std::string enumerate(Faults& faults);
  std::string devices(Faults& faults);
  std::string health(Faults& faults);
  std::string stable(Faults& faults);
  std::string second_process(Faults& faults);
  std::string no_hardware(Faults& faults);
  template <Mode mode>
  std::string edits(Faults& faults) {
    return edits_in(mode, faults);
  }
  std::string edits_repeat(Faults& faults);
  std::string edits_host_root(Faults& faults);
  std::string edits_nodes(Faults& faults);
  std::string unknown_device(Faults& faults);
  std::string prepare(Faults& faults);
  std::string unprepare(Faults& faults);
  std::string adopt(Faults& faults);
  std::string telemetry(Faults& faults);
  std::string labels(Faults& faults);
  std::string affinity(Faults& faults);
  std::string concurrency(Faults& faults);
  std::string devices_closed(Faults& faults);
  std::string close(Faults& faults);
  std::string read_only(Faults& faults);

  /// After each check: notes the files that it left, and returns how the backend's process died,
  /// if it has. The next check then gets a new one.
  std::optional<std::string> finish(const std::string& check);

 private:
  struct Accepted {
    TrialClaim claim;
    ClaimEdits edits;
  };

  /// Opened and scanned.
  std::unique_ptr<InspectedBackend> start(const fs::path& host_root, Scan& scan);
  void open_at(Backend& backend, const fs::path& host_root);
  Backend& backend();
  Backend& backend_with(const std::string& call);
  void require_devices() const;
  void require_edits() const;
  std::string edits_in(Mode mode, Faults& faults);
  void compare_edits(Backend& backend, std::string_view when, Faults& faults) const;
  [[nodiscard]] std::vector<std::string> primary_ids() const;
  [[nodiscard]] std::set<std::string> node_paths() const;

  const Config config_;
  const fs::path file_;
  /// Holds the backend's state_dir and an empty host_root.
  const fs::path scratch_;
  std::unique_ptr<InspectedBackend> backend_;
  std::string describe_failure_;
  Description description_;
  BackendSettings settings_;
  /// As the backend gave it.
  Scan scan_;
  /// The healthy devices, as they would be published.
  std::vector<Device> usable_;
  std::vector<Accepted> accepted_;
  /// By path in the scratch directory, the check during which it appeared.
  TextMap written_;
};

}  // namespace polydra::core
