// The commands that end in a list of findings.
#include "core/base/error.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/conformance/suite.hpp"
#include "core/cli/doctor/doctor.hpp"
#include "core/cli/json_output.hpp"
#include "core/cli/terminal.hpp"
#include "core/cli/text_output.hpp"
#include "core/model/settings/keys.hpp"

namespace polydra::core {
namespace {

int conclude(const Findings& findings, Output output) {
  show(output == Output::json ? findings_json(findings) : findings_text(findings));
  return count_of(Outcome::failed, findings) == 0 ? 0 : 1;
}

}  // namespace

int check_backend(const Config& config, const fs::path& file, Output output) {
  const auto prefix = flag_for(file.stem().native()) + "-";
  for (const auto& flag : config.backend_flags) {
    if (flag.first.starts_with(prefix)) continue;
    throw Error("unknown flag --{}; the settings of {} are flags that start with --{}", flag.first,
                file.filename().native(), prefix);
  }
  return conclude(check_conformance(config, fs::absolute(file)), output);
}

int doctor(const CommandLine& line, Output output) {
  Findings findings;
  try {
    findings = examine_node(load_for_command(line));
  } catch (const Error& error) {
    findings = {{"config", Outcome::failed, error.what(),
                 "Correct it, and run doctor again. 'polydra config check' lists every setting."}};
  }
  return conclude(findings, output);
}

}  // namespace polydra::core
