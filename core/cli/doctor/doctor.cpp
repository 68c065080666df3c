// `polydra doctor`: gathers the facts, runs every check and changes nothing. The checks that need
// little more than the node report are here too.
#include <sys/statvfs.h>

#include <algorithm>

#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/text.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/doctor/checks.hpp"
#include "core/cli/output.hpp"
#include "core/status/status_server.hpp"

namespace polydra::core {
namespace {

// This is longer than the kubelet's timeout for a prepare plus its backoff before the next try.
constexpr std::time_t seconds_until_stuck = 150;

using Texts = std::vector<std::string>;

NodeFacts gather_facts(Config config) {
  auto node = NodeInspector(config).inspect(NodeInspector::Backends::open);
  if (node.agent == AgentState::answering) node.stored = read_stored_state(config.state_dir);
  config.mode = node.report.mode;
  config.node_name = node.report.node_name;
  NodeFacts facts{config, std::move(node)};
  for (const auto& name : installed_backends(config.backend_dir)) {
    if (!is_enabled(config, name)) continue;
    try {
      const InspectedBackend backend(backend_file(config.backend_dir, name), config.timeouts);
      // This validates the settings, which may have changed since a running agent read them.
      settings_for(config, name, facts.descriptions[name] = backend->describe());
    } catch (const ConfigError&) {
      throw;
    } catch (const Error& error) {
      log::debug("{}: {}", name, error.what());  // The report lists this backend as down.
      for (const auto& stored : facts.node.stored.drivers) {
        const auto& saved = stored.second.backend;
        if (saved.name == name) facts.descriptions[name] = saved.description;
      }
    }
  }
  for (const auto& backend : facts.node.report.backends) {
    if (is_idle(backend)) facts.descriptions.erase(backend.name);
  }
  facts.cluster = read_cluster(config, facts.node.report);
  return facts;
}

Texts except(Texts texts, const Texts& others) {
  std::erase_if(texts, [&](const auto& text) { return std::ranges::count(others, text) > 0; });
  return texts;
}

/// Leaves out the problems of backends that are down, which check_backends reports.
Texts without_backends(const NodeReport& report, Texts problems) {
  for (const auto& backend : report.backends) std::erase(problems, backend.problem);
  return problems;
}

Findings check_settings(const NodeFacts& facts) {
  const auto& config = facts.config;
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

Findings check_agent(const NodeFacts& facts) {
  const auto& node = facts.node;
  if (node.agent == AgentState::permission_denied) return {not_checked(node.agent_failure)};
  if (node.agent == AgentState::unresponsive) {
    return {
        failure(node.agent_failure, "Read its log, then restart it. Running pods are not harmed.")};
  }
  if (node.agent == AgentState::absent) {
    return {failure("no agent is running with the state_dir " + facts.config.state_dir.string(),
                    "Start it: systemctl start polydra, or its DaemonSet. If it runs with other "
                    "settings, give doctor the same --config or flags.")};
  }
  if (const auto& readiness = node.report.readiness; !readiness.stalls.empty()) {
    Findings findings;
    add_all(findings, Outcome::failed, readiness.stalls,
            readiness.restart_reasons.empty() ? "No claim can be prepared until you correct the "
                                                "cause. The agent then resumes by itself."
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

Findings check_backends(const NodeFacts& facts) {
  const auto& report = facts.node.report;
  const auto& directories = facts.config.backend_dir;
  Findings findings;
  Texts working;
  for (const auto& backend : report.backends) {
    const auto fix = fmt::format(
        "Correct the cause; 'polydra backend check {}' gives details. If this node does not need "
        "the backend, set enabled = false in [backends.{}].",
        backend_file(directories, backend.name).native(), backend.name);
    if (!backend.up) {
      findings.push_back(failure(backend.problem, fix));
    } else if (is_idle(backend)) {
      findings.push_back(warning(
          backend.problem,
          fmt::format("The backend opens by itself when that has ended. To leave its devices to "
                      "another program for good, set enabled = false in [backends.{}].",
                      backend.name)));
    } else if (backend.restarts > 0) {
      findings.push_back(warning(
          fmt::format("backend {} is up, after restart number {}", backend.name, backend.restarts),
          "The agent's log says why it was restarted. Report a crash to the backend's vendor."));
    }
    if (backend.up) working.emplace_back(trimmed(backend.name + " " + backend.version));
  }
  if (report.backends.empty()) {
    findings.push_back(failure(
        "no backend is enabled in " + directories.native(),
        "Install a backend there, or set backend_dir to the directory that has the backends."));
  }
  add_all(findings, Outcome::warning,
          except(without_backends(report, report.readiness.notes), report.readiness.degradations),
          "Everything else keeps working. Correct what the message names, or see the backend's "
          "documentation.");
  if (!working.empty()) findings.insert(findings.begin(), ok(join(working)));
  return findings;
}

Findings check_state(const NodeFacts& facts) {
  const auto& config = facts.config;
  const auto& stored = facts.node.stored;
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
        fmt::format(
            "No container gets a device until the disk is writable. Repair the disk, or change {}.",
            key)));
  }
  add_all(findings, Outcome::warning, stored.damaged,
          "The agent sets a damaged file aside and rebuilds its content where it can. Check the "
          "disk, then delete the files that were set aside.");
  if (!stored.unreadable.empty()) findings.push_back(not_checked(stored.unreadable[0]));
  return or_else(findings, ok("nothing in " + config.state_dir.string() + " is damaged"));
}

Findings check_registration(const NodeFacts& facts) {
  const auto& config = facts.config;
  const auto& report = facts.node.report;
  const auto problems =
      except(without_backends(report, report.readiness.problems), report.readiness.stalls);
  Findings findings;
  if (config.mode == Mode::standalone) {
    add_all(findings, Outcome::failed, problems, "Correct the cause; the agent keeps trying.");
    return or_else(findings, skipped("standalone mode has no kubelet"));
  }
  if (facts.node.agent != AgentState::answering) {
    const auto& directory = config.mode == Mode::dra ? config.kubernetes.registrar_dir
                                                     : config.kubernetes.device_plugins_dir;
    if (stamp_of(directory) || errno != ENOENT) return {not_checked("no agent is answering")};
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

Findings check_claims(const NodeFacts& facts) {
  const auto& node = facts.node;
  if (facts.config.mode == Mode::standalone) return {skipped("standalone mode has no claims")};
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
                      claim.problem.empty() ? "its cleanup has not finished" : claim.problem));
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
          "itself is wrong, delete the pod and the claim, and create them again.");
  add_all(findings, Outcome::failed, unreleased,
          "The agent retries the cleanup until the backend succeeds. If it never can, run "
          "'polydra claims forget UID --skip-cleanup'.");
  add_all(
      findings, Outcome::warning, stuck,
      "The claim's prepare was interrupted. If its pod is gone, run 'polydra claims forget UID'.");
  if (node.agent != AgentState::answering) {
    return or_else(findings, not_checked("only a running agent knows which claims fail"));
  }
  return or_else(findings, ok(fmt::format("{} on this node, none failing or stuck",
                                          node.report.claims.size())));
}

Findings check_optional_features(const NodeFacts& facts) {
  if (facts.node.agent != AgentState::answering) return {not_checked("no agent is answering")};
  Findings findings;
  add_all(findings, Outcome::warning, facts.node.report.readiness.degradations,
          "Devices are still served. Correct the cause, and the agent recovers by itself.");
  return or_else(findings,
                 ok("no optional feature, such as metrics, labels or Events, is degraded"));
}

Findings run_checks(const NodeFacts& facts) {
  using Check = std::pair<const char*, Findings (*)(const NodeFacts&)>;
  Findings all;
  for (const auto& [name, run] :
       std::initializer_list<Check>{{"config", check_settings},
                                    {"agent", check_agent},
                                    {"backends", check_backends},
                                    {"pci", check_pci},
                                    {"devices", check_devices},
                                    {"state", check_state},
                                    {"cdi", check_cdi},
                                    {"api", check_api},
                                    {"feature-gates", check_feature_gates},
                                    {"scheduler", check_scheduler},
                                    {"limits", check_limits},
                                    {"taint-rules", check_taint_rules},
                                    {"registration", check_registration},
                                    {"rivals", check_rivals},
                                    {"claims", check_claims},
                                    {"optional", check_optional_features}}) {
    Findings findings;
    try {
      findings = run(facts);
    } catch (const Error& error) {
      findings = {not_checked(error.what())};
    }
    for (auto& finding : findings) {
      finding.check = name;
      all.push_back(std::move(finding));
    }
  }
  for (auto& finding : backends_own_findings(facts)) all.push_back(std::move(finding));
  return all;
}

}  // namespace

Findings doctor_findings(const CommandLine& line) {
  try {
    return run_checks(gather_facts(load_for_command(line)));
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    return {{"config", Outcome::failed, error.what(),
             "Correct the setting, and run doctor again. 'polydra config check' lists them all."}};
  }
}

int doctor(const CommandLine& line, Output output) {
  return print_findings(doctor_findings(line), output);
}

}  // namespace polydra::core
