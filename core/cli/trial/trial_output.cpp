#include "core/cli/trial/trial_output.hpp"

#include <array>

#include "core/backend/host/abi_conversion.hpp"
#include "core/base/terminal.hpp"
#include "core/cli/output.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t status_width = 8;
constexpr std::size_t call_width = 11;

const char* level_name(log::Level level) {
  return std::array{"debug", "info", "warning", "error"}.at(static_cast<std::size_t>(level));
}

double seconds_of(const RecordedCall& call) {
  return std::chrono::duration<double>(call.duration).count();
}

/// Reads the flags from the struct that the host process builds, so that they are the real ones.
std::vector<std::string> flag_names(const ClaimDevices& claim, std::size_t index) {
  const auto flags = ClaimView(claim, DRA_ABI_MINOR).get()->devices[index]->flags;
  std::vector<std::string> names;
  if ((flags & DRA_CLAIMED_ADMIN) != 0) names.emplace_back("DRA_CLAIMED_ADMIN");
  if ((flags & DRA_CLAIMED_OTHERS_HOLD) != 0) names.emplace_back("DRA_CLAIMED_OTHERS_HOLD");
  if ((flags & DRA_CLAIMED_UNPREPARED) != 0) names.emplace_back("DRA_CLAIMED_UNPREPARED");
  return names;
}

std::string pairs_text(const char* label, const TextMap& pairs) {
  std::string text = pairs.empty() ? "" : fmt::format(", {}", label);
  for (const auto& [key, value] : pairs) text += fmt::format(" {}={}", key, value);
  return text;
}

std::vector<std::string> claim_lines(const ClaimDevices& claim) {
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < claim.devices.size(); ++i) {
    const auto& device = claim.devices[i];
    auto line = device.name;
    if (device.hardware_id != device.name) line += fmt::format(" ({})", device.hardware_id);
    for (const auto& flag : flag_names(claim, i)) line += ", " + flag;
    lines.push_back(line + pairs_text("parameters", device.parameters) +
                    pairs_text("share", device.share));
  }
  if (!claim.held.empty()) lines.push_back("held by others: " + join(claim.held));
  return lines;
}

Json call_json(const RecordedCall& call) {
  const auto claim = call.claim.value_or(ClaimDevices());
  auto devices = Json::array();
  for (std::size_t i = 0; i < claim.devices.size(); ++i) {
    const auto& device = claim.devices[i];
    devices.push_back({{"name", device.name},
                       {"hardware_id", device.hardware_id},
                       {"request", device.request},
                       {"flags", flag_names(claim, i)},
                       {"parameters", device.parameters},
                       {"share_id", device.share_id},
                       {"share", device.share}});
  }
  auto lines = Json::array();
  for (const auto& line : call.log)
    lines.push_back({{"level", level_name(line.level)}, {"message", line.message}});
  return {{"call", call.name},
          {"ok", !call.failure},
          {"error", call.failure.value_or("")},
          {"seconds", seconds_of(call)},
          {"summary", call.summary},
          {"problems", call.problems},
          {"holder", claim.holder},
          {"devices", devices},
          {"held", claim.held},
          {"log", lines}};
}

}  // namespace

std::string call_text(const RecordedCall& call) {
  auto lines = call.claim ? claim_lines(*call.claim) : std::vector<std::string>();
  if (!call.summary.empty()) lines.push_back(call.summary);
  for (const auto& line : call.log)
    lines.push_back(fmt::format("log {}: {}", level_name(line.level), line.message));
  for (const auto& problem : call.problems) lines.push_back("problem: " + problem);
  if (call.failure) lines.push_back("error: " + *call.failure);
  if (call.duration >= 1s) lines.push_back(fmt::format("took {:.1f} s", seconds_of(call)));

  const std::string status = call.failure ? "failed" : "ok";
  auto text = painted(status, call.failure ? Colour::bad : Colour::good) +
              std::string(status_width - status.size(), ' ') + call.name;
  if (lines.empty()) return text + '\n';
  auto margin = call_width - call.name.size();
  for (const auto& line : lines) {
    text += std::string(margin, ' ') + wrapped(line, status_width + call_width);
    margin = status_width + call_width;
  }
  return text;
}

// A spec has no control characters, because runtimes would refuse them.
std::string spec_text(const TrialReport& report) {
  return fmt::format("\n{}\n{}\n", painted("CDI spec:", Colour::bold), report.spec);
}

std::string trial_json(const TrialReport& report) {
  auto calls = Json::array();
  for (const auto& call : report.calls) calls.push_back(call_json(call));
  return json_text({{"ok", report.errors.empty()},
                    {"errors", report.errors},
                    {"backend", report.backend},
                    {"driver", report.driver},
                    {"mode", to_string(report.mode)},
                    {"calls", calls},
                    {"cdi_ids", report.cdi_ids},
                    {"spec", report.spec.empty() ? Json() : parse_json(report.spec, "the spec")}});
}

}  // namespace polydra::core
