#include "core/cli/conformance/suite.hpp"

#include "core/cli/conformance/trial.hpp"

namespace polydra::core {
namespace {

struct Check {
  const char* name;
  std::string (Trial::*run)(Faults&);
  const char* rule;
  const char* fix;
  /// If its call fails, no later check can run.
  bool vital = false;
};

constexpr const char* edits_rule =
    "edits says what a container needs, or refuses the set and says why. Each edit follows "
    "for_device or for_request, paths are absolute, and text is UTF-8.";
constexpr const char* edits_fix =
    "Correct the edit that is named. To refuse a set, call set_error and return DRA_FAILED.";

const std::vector<Check>& checks() {
  static const std::vector<Check> all{
      {"file", &Trial::file,
       "A backend is a regular file NAME.so. No other user can change it, its libraries or any "
       "directory on their paths, since the agent runs it with its own privileges.",
       "Name a file that exists, and put it in place with install -m 644.", true},
      {"loads", &Trial::loads,
       "A backend is a shared library that exports dra_backend_entry. Every symbol that it uses "
       "is resolved when it is loaded.",
       "Build it for this machine with -shared -fPIC, and link each library that it uses; "
       "-Wl,--no-undefined shows those that are missing. In C++, include polydra/backend.h before "
       "defining the entry.",
       true},
      {"exports", &Trial::exports,
       "dra_backend_entry is the only symbol to export. Any other can be mistaken for one of the "
       "same name in the host or in a vendor's library.",
       "Make the others static, or build with -fvisibility=hidden. For C++ and for static "
       "libraries, link with the version script { global: dra_backend_entry; local: *; }; as "
       "polydra_add_backend does."},
      {"abi", &Trial::abi,
       "dra_backend_entry returns a table in static storage, of the host's major version. "
       "describe, enumerate and edits are required, and nothing past struct_size counts.",
       "Start the table with sizeof(dra_backend), DRA_ABI_MAJOR and DRA_ABI_MINOR, and fill in "
       "the three calls.",
       true},
      {"description", &Trial::description,
       "describe succeeds without hardware and gives an identity. driver_name is a DNS name; "
       "cdi_kind and resource_name are like example.com/npu; settings are lower_snake_case, and "
       "a default is of its option's type.",
       "Correct the dra_identity or dra_option that is named, and set its struct_size.", true},
      {"open", &Trial::open,
       "open succeeds with valid settings, also with DRA_HOST_READ_ONLY. Finding no hardware is "
       "not a failure.",
       "Look for hardware in enumerate, not in open. If a setting is missing, give it as the flag "
       "--NAME-SETTING, or with --config.",
       true},
      {"enumerate", &Trial::enumerate,
       "enumerate lists the devices present now, and health follows it. One broken device need "
       "not fail either call.",
       "Return DRA_OK when there are no devices, and pass hardware that cannot be identified to "
       "the sink's problem.",
       true},
      {"devices", &Trial::devices,
       "Each device has a unique hardware_id and a DNS label for a name. It has up to 32 "
       "attributes and capacities, named by identifiers of up to 32 bytes, with text of up to 64 "
       "bytes and semantic versions. The agent mends or drops anything else.",
       "Give these values in their final form, so that users' selectors match what you document."},
      {"health", &Trial::health,
       "health speaks of the devices that the last enumerate listed, by hardware_id. The reason "
       "is all that an operator gets to see.",
       "Pass the hardware_id, not the name, and a reason with all but DRA_HEALTHY. Leave out a "
       "device that is gone: the agent notices."},
      {"stable", &Trial::stable,
       "While the hardware stays the same, so does enumerate's answer. Each change is a write to "
       "the API server, and a new hardware_id is a new device.",
       "Keep times, counts and readings out of ids, names and attributes; they belong in "
       "telemetry."},
      {"second-process", &Trial::second_process,
       "A hardware_id is the same after restarts and reboots. While one agent replaces another, "
       "two processes run the backend on the same hardware.",
       "Derive ids from a serial number or a PCI address, and hold no exclusive lock between "
       "calls."},
      {"no-hardware", &Trial::no_hardware,
       "Finding no hardware is not a failure: one agent, with all of its backends, runs on every "
       "node.",
       "Where a directory under host_root is missing, list nothing and return DRA_OK."},
      {"edits-dra", &Trial::edits<Mode::dra>, edits_rule, edits_fix},
      {"edits-device-plugin", &Trial::edits<Mode::device_plugin>, edits_rule, edits_fix},
      {"edits-standalone", &Trial::edits<Mode::standalone>, edits_rule, edits_fix},
      {"edits-repeat", &Trial::edits_repeat,
       "edits depends only on the claim and the machine. The agent asks again at any time, also "
       "in a new process, to rebuild a spec.",
       "Use no counter, clock, process id or random number. Make unique names from the claim's "
       "holder."},
      {"edits-host-root", &Trial::edits_host_root,
       "host_root is never put in edits. It is where the agent's container sees the machine, but "
       "the runtime takes paths as the machine itself sees them.",
       "Read <host_root>/dev/npu0, but give /dev/npu0."},
      {"edits-nodes", &Trial::edits_nodes,
       "A node's host_path, or else its path, is a device node on the machine and not a symbolic "
       "link. The runtime reads its numbers when the container starts.",
       "Resolve links in edits, and refuse a device whose node is missing."},
      {"unknown-device", &Trial::unknown_device,
       "A claim can outlast its device, so any call may get a hardware_id that enumerate no "
       "longer lists.",
       "Check each look-up, and fail with a reason."},
      {"prepare", &Trial::prepare, "", ""},
      {"unprepare", &Trial::unprepare,
       "unprepare also follows a prepare that never ran, and its devices may have vanished. It is "
       "repeated until it succeeds, and until then nobody else gets them.",
       "Return DRA_OK when there is nothing to undo."},
      {"adopt", &Trial::adopt,
       "adopt reports each holder with its devices, and each device with its CDI ids and the "
       "names of their spec files. The agent ignores a holder that lacks any of these.",
       "Correct the value that is named. Where the old driver left nothing, return DRA_OK."},
      {"telemetry", &Trial::telemetry,
       "A reading is of a listed device, has a lower_snake_case name and a base unit, and is "
       "given once for each part. It becomes the metric polydra_device_NAME_UNIT.",
       "Convert to celsius, watts, bytes, hertz, seconds, volts, amperes, joules or ratio. Name "
       "the sensor in part, and leave out a value that cannot be read."},
      {"labels", &Trial::labels,
       "A label's key has a domain of your own. Its name and its value have up to 63 letters, "
       "digits, -, _ and ., with a letter or digit at each end.",
       "Add your domain, and replace other characters, such as spaces and +."},
      {"affinity", &Trial::affinity,
       "affinity scores a set of listed devices, and has no side effects. A set has no order.",
       "Compute the score from the set alone. For devices that cannot work together, give a "
       "negative score and return DRA_OK."},
      {"concurrency", &Trial::concurrency,
       "With DRA_BACKEND_CONCURRENT, edits and affinity run beside any other call, and telemetry "
       "and labels beside enumerate.",
       "Guard what the calls share with a mutex and use no static buffer, or leave the flag out."},
      {"devices-closed", &Trial::devices_closed,
       "A backend keeps no device open. Many can be opened only once, and an open one can be "
       "neither reset nor unbound.",
       "Close each device before the call that opened it returns."},
      {"close", &Trial::close,
       "close frees self and ends the backend's threads, within 0.8 s; then it is killed.",
       "Wake your threads and join them before freeing what they use."},
      {"read-only", &Trial::read_only,
       "With DRA_HOST_READ_ONLY a backend writes, tunes and resets nothing, since commands run "
       "it beside a live agent. edits never has side effects.",
       "Test host->flags before each write, and move the work of edits to prepare."},
  };
  return all;
}

/// `what` starts with the supervisor's "its process".
Finding death_in(const Check& check, const std::string& what) {
  const bool hung = what.starts_with("its process hung");
  const bool loading = what.find(" in describe") != std::string::npos;
  return {
      check.name,
      Outcome::failed,
      hung ? "the backend hung" : "the backend crashed",
      fmt::format("{} {}",
                  hung ? "Give each wait a time limit, and do slow work on a thread of your own."
                       : "Find the place under gdb, with set follow-fork-mode child, or with "
                         "valgrind --trace-children=yes.",
                  check.fix),
      {what + (loading ? " (or in a constructor, or dra_backend_entry)" : "")},
      fmt::format("Every call returns, and within its deadline; otherwise all of the "
                  "backend's devices are lost until it has restarted. {}",
                  check.rule)};
}

Finding judged(const Check& check, std::string summary, Faults faults) {
  if (faults.errors.empty() && faults.warnings.empty()) {
    return {check.name, Outcome::ok, std::move(summary)};
  }
  const auto outcome = faults.errors.empty() ? Outcome::warning : Outcome::failed;
  auto& texts = faults.errors;
  texts.insert(texts.end(), faults.warnings.begin(), faults.warnings.end());
  return {check.name, outcome, texts[0], check.fix, {texts.begin() + 1, texts.end()}, check.rule};
}

}  // namespace

Findings check_conformance(const Config& config, const fs::path& file) {
  Trial trial(config, file);
  Findings findings;
  const char* stopped_by = nullptr;
  for (const auto& check : checks()) {
    Finding finding{check.name, Outcome::skipped};
    try {
      if (stopped_by != nullptr) throw Skipped("{} failed", stopped_by);
      Faults faults;
      auto summary = (trial.*check.run)(faults);
      finding = judged(check, std::move(summary), std::move(faults));
    } catch (const ConfigError&) {
      throw;
    } catch (const Skipped& reason) {
      finding.summary = reason.what();
    } catch (const Error& error) {
      const std::string what = error.what();
      finding = what.starts_with("its process ") ? death_in(check, what)
                                                 : judged(check, "", {.errors = {what}});
      if (check.vital) stopped_by = check.name;
    }
    // A thread of the backend's own can end its process between two calls.
    if (const auto death = trial.finish(check.name); death && finding.outcome != Outcome::failed) {
      finding = death_in(check, "its process " + *death);
      if (check.vital) stopped_by = check.name;
    }
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace polydra::core
