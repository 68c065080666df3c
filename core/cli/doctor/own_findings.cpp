// The checks that backends add, since only they know their vendor's drivers and daemons.
#include <polydra/backend.h>

#include "core/base/text.hpp"
#include "core/cli/doctor/checks.hpp"

namespace polydra::core {
namespace {

Findings ask_backend(const Config& config, const std::string& name) {
  const InspectedBackend backend(backend_file(config.backend_dir, name), config.timeouts);
  backend->open(config, settings_for(config, name, backend->describe()),
                Backend::Access::read_only);
  // A scan that fails is what the findings are most needed for.
  backend->scan({});
  Findings findings;
  for (const auto& [level, summary, fix] : backend->diagnose()) {
    const auto outcome = level >= DRA_LOG_ERROR     ? Outcome::failed
                         : level == DRA_LOG_WARNING ? Outcome::warning
                                                    : Outcome::ok;
    findings.push_back({"", outcome, printable(summary), printable(fix)});
  }
  return findings;
}

}  // namespace

Findings backends_own_findings(const NodeFacts& facts) {
  Findings all;
  for (const auto& [name, description] : facts.descriptions) {
    if (!description.calls.contains("diagnose")) continue;
    Findings findings;
    try {
      findings = ask_backend(facts.config, name);
    } catch (const Error& error) {
      findings = {not_checked(printable(error.what()))};
    }
    for (auto& finding : findings) {
      finding.check = "backend-" + printable(name);
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace polydra::core
