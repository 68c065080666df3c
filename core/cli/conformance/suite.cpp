// `polydra backend check`: runs the conformance checks in order, with one finding for each.
#include "core/cli/conformance/checks.hpp"
#include "core/cli/output.hpp"

namespace polydra::core {
namespace conformance {
namespace {

Finding finding_for_death(const Check& check, const ProcessDied& death) {
  const bool hung = death.hung;
  return {
      check.name,
      Outcome::failed,
      hung ? "the backend hung" : "the backend crashed",
      fmt::format("{} {}",
                  hung ? "Give each wait a time limit, and do slow work on a thread of your own."
                       : "Find the place under gdb, with set follow-fork-mode child, or with "
                         "valgrind --trace-children=yes.",
                  check.fix),
      {std::string("its process ") + death.what() +
       (death.while_loading ? " (or in a constructor, or dra_backend_entry)" : "")},
      fmt::format("Every call returns within its deadline. Otherwise all of the backend's devices "
                  "are unavailable until it has restarted. {}",
                  check.rule)};
}

Finding finding_for(const Check& check, std::string summary, Violations found) {
  const auto outcome = found.errors.empty() ? Outcome::warning : Outcome::failed;
  auto& all = found.errors;
  all.insert(all.end(), found.warnings.begin(), found.warnings.end());
  if (all.empty()) return {check.name, Outcome::ok, std::move(summary), "", found.notes};
  all.insert(all.end(), found.notes.begin(), found.notes.end());
  return {check.name, outcome, all[0], check.fix, {all.begin() + 1, all.end()}, check.rule};
}

struct CheckResult {
  Finding finding;
  /// The check threw an error, or the backend's process died.
  bool aborted = false;
};

CheckResult run_check(Session& session, const Check& check) {
  CheckResult result;
  try {
    Violations found;
    auto summary = check.run(session, found);
    result = {finding_for(check, std::move(summary), std::move(found))};
  } catch (const ConfigError&) {
    throw;
  } catch (const Skipped& reason) {
    result = {{check.name, Outcome::skipped, reason.what()}};
  } catch (const ProcessDied& death) {
    result = {finding_for_death(check, death), true};
  } catch (const Error& error) {
    result = {finding_for(check, "", {.errors = {error.what()}}), true};
  }
  // The process may have died in a call, or between two calls because of one of its own threads.
  const auto death = session.finish(check.name);
  if (death && (result.aborted || result.finding.outcome != Outcome::failed))
    return {finding_for_death(check, *death), true};
  return result;
}

Findings run_suite(const Config& config, const fs::path& file, SideEffects side_effects) {
  Session session(config, file, side_effects);
  Findings findings;
  std::string stopped_by;
  for (const auto group : {library_checks, device_checks, sharing_checks, edits_checks, call_checks,
                           abi_1_1_checks, process_checks, prepare_checks}) {
    for (const auto& check : group()) {
      if (!stopped_by.empty()) {
        findings.push_back({check.name, Outcome::skipped, stopped_by + " failed"});
        continue;
      }
      auto [finding, aborted] = run_check(session, check);
      if (aborted && check.required) stopped_by = check.name;
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace
}  // namespace conformance

int check_backend(const Config& config, const fs::path& file, SideEffects side_effects,
                  Output output) {
  return print_findings(
      conformance::run_suite(config_for_file(config, file), fs::absolute(file), side_effects),
      output);
}

}  // namespace polydra::core
