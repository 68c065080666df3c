#include "core/cli/doctor/doctor.hpp"

#include <sys/statvfs.h>

#include <algorithm>

#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/text.hpp"
#include "core/cli/doctor/evidence.hpp"
#include "core/status/status_server.hpp"

namespace polydra::core {
namespace {

// Longer than any prepare that the kubelet waits for, and than its pause before the next try.
constexpr std::time_t seconds_until_stuck = 150;

using Texts = std::vector<std::string>;

Evidence gather(Config config) {
  auto node = NodeInspector(config).look(NodeInspector::Backends::open);
  if (node.agent == AgentState::answering) node.stored = read_stored_state(config.state_dir);
  config.mode = node.report.mode;
  config.node_name = node.report.node_name;
  Evidence evidence{config, std::move(node)};
  for (const auto& name : installed_backends(config.backend_dir)) {
    if (!is_enabled(config, name)) continue;
    try {
      const InspectedBackend backend(backend_file(config.backend_dir, name), config.timeouts);
      // A running agent has not read the file as it is now, but the next one will.
      settings_for(config, name, evidence.descriptions[name] = backend->describe());
    } catch (const ConfigError&) {
      throw;
    } catch (const Error& error) {
      log::debug("{}: {}", name, error.what());  // The report has it as a backend that is down.
      for (const auto& stored : evidence.node.stored.drivers) {
        const auto& saved = stored.second.backend;
        if (saved.name == name) evidence.descriptions[name] = saved.description;
      }
    }
  }
  evidence.cluster = view_cluster(config, evidence.node.report);
  return evidence;
}

bool is_a_backends(const NodeReport& report, const std::string& problem) {
  return std::any_of(report.backends.begin(), report.backends.end(),
                     [&](const BackendReport& backend) { return backend.problem == problem; });
}

Texts without_backends(const NodeReport& report, Texts problems) {
  std::erase_if(problems, [&](const auto& problem) { return is_a_backends(report, problem); });
  return problems;
}

Texts except(Texts texts, const Texts& others) {
  std::erase_if(texts, [&](const auto& text) { return std::ranges::count(others, text) > 0; });
  return texts;
}

Findings check_config(const Evidence& evidence) {
  const auto& config = evidence.config;
  Findings findings;
  add_all(findings, Outcome::warning,
          check_backend_names(config, installed_backends(config.backend_dir)),
          "Correct the section's name, or install that backend.");
  try {
    check_metrics_security(config);
  } catch (const Error& error) {
    add_all(findings, Outcome::warning, {error.what()},
            "Correct the setting, or run doctor as the agent's user if only that user may read the "
            "file.");
  }
  return or_else(findings,
                 ok(fmt::format("node {}, in {} mode", config.node_name, to_string(config.mode))));
}

Findings check_agent(const Evidence& evidence) {
  const auto& node = evidence.node;
  if (node.agent == AgentState::out_of_reach) return {unchecked(node.agent_failure)};
  if (node.agent == AgentState::silent) {
    return {
        failure(node.agent_failure, "Read its log, then restart it. Running pods are not harmed.")};
  }
  if (node.agent == AgentState::absent) {
    return {failure("no agent is running with the state_dir " + evidence.config.state_dir.string(),
                    "Start it: systemctl start polydra, or its DaemonSet. If it runs with other "
                    "settings, give doctor the same --config or flags.")};
  }
  if (const auto& readiness = node.report.readiness; !readiness.stalls.empty()) {
    Findings findings;
    add_all(
        findings, Outcome::failed, readiness.stalls,
        readiness.restart_reasons.empty()
            ? "No claim is prepared meanwhile. Correct the cause, and the agent goes on by itself."
            : "Restart the agent. Running pods are not harmed.");
    return findings;
  }
  if (node.report.version != POLYDRA_VERSION) {
    return {warning(fmt::format("the agent is version {}, and this command is {}",
                                node.report.version, POLYDRA_VERSION),
                    "If you have upgraded, restart the agent. Running pods are not harmed.")};
  }
  return {ok("polydra " POLYDRA_VERSION " is running")};
}

Findings check_backends(const Evidence& evidence) {
  const auto& report = evidence.node.report;
  const auto& directories = evidence.config.backend_dir;
  Findings findings;
  Texts working;
  for (const auto& backend : report.backends) {
    const auto fix = fmt::format(
        "Correct the cause; 'polydra backend check {}' says more. If this node has no use for it, "
        "set enabled = false in [backends.{}].",
        backend_file(directories, backend.name).native(), backend.name);
    if (!backend.up) {
      findings.push_back(failure(backend.problem, fix));
    } else if (backend.restarts > 0) {
      findings.push_back(warning(
          fmt::format("backend {} is up, after restart number {}", backend.name, backend.restarts),
          "The agent's log says why it was restarted. Report a crash to the backend's vendor."));
    }
    if (backend.up) working.emplace_back(trimmed(backend.name + " " + backend.version));
  }
  if (report.backends.empty()) {
    findings.push_back(failure("no backend is enabled in " + directories.native(),
                               "Install NAME.so there, or set backend_dir to where they are."));
  }
  add_all(findings, Outcome::warning,
          except(without_backends(report, report.readiness.notes), report.readiness.degradations),
          "The rest keeps working. Correct what the message names, or see the backend's own page.");
  if (!working.empty()) findings.insert(findings.begin(), ok(join(working)));
  return findings;
}

/// Such as "; pod team/a has it through chip-0-part-1", once for all of a pod's containers.
std::string pods_on(const DeviceReport& report) {
  std::set<std::string> clauses;
  for (const auto& holder : report.holders) {
    if (holder.pod.empty()) continue;
    clauses.insert(fmt::format("; pod {}/{} has it{}", holder.namespace_name, holder.pod,
                               holder.via.empty() ? "" : " through " + holder.via));
  }
  return join(Texts(clauses.begin(), clauses.end()), "");
}

Findings check_devices(const Evidence& evidence) {
  const auto& devices = evidence.node.report.devices;
  // By backend and counter.
  std::map<std::pair<std::string, std::string>, Health> worst_chip;
  for (const auto& one : devices) {
    if (one.device.secondary) continue;
    for (const auto& use : one.device.consumes) {
      auto& worst = worst_chip[{one.backend, use.first}];
      worst = std::max(worst, one.health.health);
    }
  }
  Texts vanished;
  Texts unhealthy;
  Texts doubtful;
  std::size_t offered = 0;
  for (const auto& one : devices) {
    offered += one.excluded ? 0 : 1;
    // The chip that a partition has its trouble from is named already, with the partition's pods.
    const bool derived =
        one.device.secondary && std::ranges::any_of(one.device.consumes, [&](const auto& use) {
          return worst_chip[{one.backend, use.first}] >= one.health.health;
        });
    if (one.excluded || derived || one.health.health == Health::healthy) continue;
    const auto text = fmt::format("{} of {} is {}: {}{}", one.device.name, one.backend,
                                  to_string(one.health.health), one.health.reason, pods_on(one));
    (!one.present                             ? vanished
     : one.health.health == Health::unhealthy ? unhealthy
                                              : doubtful)
        .push_back(text);
  }
  Findings findings;
  add_all(findings, Outcome::failed, vanished,
          "See dmesg for why it left. If it is gone for good, run 'polydra devices forget NAME'.");
  add_all(findings, Outcome::failed, unhealthy,
          "Move its pods, then reset or replace it; it returns by itself once it is well. To run "
          "without it, add it to its backend's exclude setting.");
  add_all(findings, Outcome::warning, doubtful,
          "It gets no new holder until the reason is gone, and then returns by itself.");
  if (offered == 0) {
    findings.push_back(warning(
        devices.empty() ? "no backend finds a device" : "every device is excluded",
        "If this node has accelerators, see the backends and pci checks, host_root, and the "
        "backends' exclude settings."));
  }
  return or_else(findings, ok(fmt::format("all {} are healthy", offered)));
}

Findings check_state(const Evidence& evidence) {
  const auto& config = evidence.config;
  const auto& stored = evidence.node.stored;
  Findings findings;
  for (const auto& [key, directory] :
       {std::pair("state_dir", config.state_dir), {"cdi_dir", config.cdi_dir}}) {
    struct statvfs disk {};
    if (::statvfs(directory.c_str(), &disk) != 0) continue;
    const bool read_only = (disk.f_flag & ST_RDONLY) != 0;
    const bool full =
        (disk.f_blocks > 0 && disk.f_bfree == 0) || (disk.f_files > 0 && disk.f_ffree == 0);
    if (!read_only && !full) continue;
    findings.push_back(failure(
        fmt::format("the disk of {} is {}", directory.native(), read_only ? "read-only" : "full"),
        fmt::format("No container gets a device until it can be written. Mend it, or set {}.",
                    key)));
  }
  add_all(findings, Outcome::warning, stored.damaged,
          "The agent sets a damaged file aside, and rebuilds what it can. Check the disk, then "
          "delete what was set aside.");
  if (!stored.unreadable.empty()) findings.push_back(unchecked(stored.unreadable[0]));
  return or_else(findings, ok("nothing in " + config.state_dir.string() + " is damaged"));
}

Findings check_registration(const Evidence& evidence) {
  const auto& config = evidence.config;
  const auto& report = evidence.node.report;
  const auto problems =
      except(without_backends(report, report.readiness.problems), report.readiness.stalls);
  Findings findings;
  if (config.mode == Mode::standalone) {
    add_all(findings, Outcome::failed, problems, "Correct the cause; the agent keeps trying.");
    return or_else(findings, skipped("standalone mode has no kubelet"));
  }
  if (evidence.node.agent != AgentState::answering) {
    const auto& directory = config.mode == Mode::dra ? config.kubernetes.registrar_dir
                                                     : config.kubernetes.device_plugins_dir;
    if (stamp_of(directory) || errno != ENOENT) return {unchecked("only a running agent knows")};
    return {failure("there is no " + directory.string() + ", where the kubelet looks for drivers",
                    "Start the kubelet, or set kubernetes.kubelet_dir to its --root-dir. Without "
                    "Kubernetes, set mode = \"standalone\".")};
  }
  add_all(
      findings, Outcome::failed, problems,
      "The kubelet must be running, with kubernetes.kubelet_dir as its --root-dir; its log says "
      "why it refuses a driver. For publishing, see the api and rivals checks.");
  std::set<std::string> drivers;
  for (const auto& device : report.devices) drivers.insert(device.driver);
  if (drivers.empty()) return or_else(findings, skipped("there is no device to offer"));
  return or_else(
      findings,
      ok(fmt::format("the kubelet has registered {}{}", join({drivers.begin(), drivers.end()}),
                     config.mode == Mode::dra ? ", and slices are published" : "")));
}

Findings check_claims(const Evidence& evidence) {
  const auto& node = evidence.node;
  if (evidence.config.mode == Mode::standalone) return {skipped("standalone mode has none")};
  Texts failing, unreleased, stuck;
  for (const auto& claim : node.report.claims) {
    auto label = "claim " + ClaimRef{claim.uid, claim.namespace_name, claim.name}.label();
    if (!claim.pods.empty()) label += " of pod " + join(claim.pods);
    const auto changed = node.stored.changed.find(claim.uid);
    const auto age =
        changed == node.stored.changed.end() ? 0 : std::time(nullptr) - changed->second;
    if (claim.state == "releasing" && (!claim.problem.empty() || age > seconds_until_stuck)) {
      unreleased.push_back(
          fmt::format("{} (UID {}) still blocks {}: {}", label, claim.uid, join(claim.devices),
                      claim.problem.empty() ? "its cleanup is owed" : claim.problem));
    } else if (!claim.problem.empty()) {
      const bool strands = !claim.pods.empty() && !claim.devices.empty();
      failing.push_back(fmt::format(
          "{} cannot be prepared: {}{}", label, claim.problem,
          strands
              ? fmt::format(". That strands the devices {}, which no other pod can get meanwhile",
                            join(claim.devices))
              : ""));
    } else if (claim.state == "preparing" && age > seconds_until_stuck) {
      stuck.push_back(fmt::format("{} has been preparing for {} minutes", label, age / 60));
    }
  }
  Findings findings;
  add_all(findings, Outcome::failed, failing,
          "Correct the cause, and the kubelet tries again within about a minute. If the claim "
          "itself is wrong, delete the pod and claim anew.");
  add_all(findings, Outcome::failed, unreleased,
          "The agent repeats the cleanup until its backend succeeds. If that can never be, run "
          "'polydra claims forget UID --skip-cleanup'.");
  add_all(findings, Outcome::warning, stuck,
          "Its prepare was cut short. If its pod is gone, run 'polydra claims forget UID'.");
  if (node.agent != AgentState::answering) {
    return or_else(findings, unchecked("only a running agent knows of failing claims"));
  }
  return or_else(findings,
                 ok(fmt::format("{} here, none failing or stuck", node.report.claims.size())));
}

Findings check_optional_features(const Evidence& evidence) {
  if (evidence.node.agent != AgentState::answering)
    return {unchecked("only a running agent knows")};
  Findings findings;
  add_all(findings, Outcome::warning, evidence.node.report.readiness.degradations,
          "Devices are still served. Correct the cause, and the agent recovers by itself.");
  return or_else(findings, ok("the agent lacks nothing for speed, metrics, labels or Events"));
}

}  // namespace

Findings examine_node(Config config) {
  const auto evidence = gather(std::move(config));
  using Check = std::pair<const char*, Findings (*)(const Evidence&)>;
  Findings all;
  for (const auto& [name, run] :
       std::initializer_list<Check>{{"config", check_config},
                                    {"agent", check_agent},
                                    {"backends", check_backends},
                                    {"pci", check_bus},
                                    {"devices", check_devices},
                                    {"state", check_state},
                                    {"cdi", check_cdi},
                                    {"api", check_api},
                                    {"feature-gates", check_feature_gates},
                                    {"scheduler", check_scheduler},
                                    {"limits", check_limits},
                                    {"registration", check_registration},
                                    {"rivals", check_rivals},
                                    {"claims", check_claims},
                                    {"optional", check_optional_features}}) {
    Findings findings;
    try {
      findings = run(evidence);
    } catch (const Error& error) {
      findings = {unchecked(error.what())};
    }
    for (auto& finding : findings) {
      finding.check = name;
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace polydra::core
