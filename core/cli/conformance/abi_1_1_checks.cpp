// Checks, without side effects, what ABI 1.1 has added, and that the backend can do without it.
#include <polydra/backend.h>

#include <array>

#include "core/base/text.hpp"
#include "core/claims/cdi/spec.hpp"
#include "core/cli/conformance/checks.hpp"
#include "core/devices/inventory/access.hpp"
#include "core/devices/inventory/validation.hpp"

namespace polydra::core::conformance {
namespace {

void require_abi_1_1(const Session& session) {
  if (session.description.abi_minor == 0) throw Skipped("the backend is built for ABI 1.0");
}

/// The device, with the rest of its all-or-nothing groups.
std::vector<Device> with_its_wholes(const Session& session, const Device& device) {
  std::vector<Device> devices;
  std::ranges::copy_if(session.healthy, std::back_inserter(devices), [&](const Device& other) {
    return other.hardware_id == device.hardware_id ||
           std::ranges::any_of(device.groups, [&](const auto& group) {
             return group.second && other.groups.contains(group.first);
           });
  });
  return devices;
}

void validate_on_demand_edits(Session& session, const Device& device, Violations& found) {
  auto& backend = session.backend();
  auto claim = session.claim_for(with_its_wholes(session, device), Mode::dra);
  if (const auto why = refusal_of(backend, [&] { backend.edits(claim); })) {
    found.error(
        "edits refuses {} although it has DRA_CLAIMED_UNPREPARED, so prepare is never "
        "called: {}",
        device.name, *why);
  }
  claim.unprepared = false;
  auto monitor = claim;
  for (auto& one : monitor.devices) one.admin = true;
  if (const auto why = refusal_of(backend, [&] { backend.edits(monitor); })) {
    found.warn("edits refuses admin access to {}, so no monitor of all devices can start: {}",
               device.name, *why);
  }
  ClaimEdits edits;
  if (refusal_of(backend, [&] { edits = backend.edits(claim); })) return;
  if (gives_nothing(edits)) {
    found.error("without DRA_CLAIMED_UNPREPARED, edits accepts {} but gives nothing", device.name);
  } else {
    found.warn(
        "without DRA_CLAIMED_UNPREPARED, edits accepts {}, which is right only if a holder "
        "has it now",
        device.name);
  }
}

std::string check_on_demand(Session& session, Violations& found) {
  constexpr std::size_t most_tried = 128;
  if (std::ranges::none_of(session.scan.devices, &Device::on_demand))
    throw Skipped("no device is made on demand");
  for (const char* call : {"prepare", "unprepare"}) {
    if (!session.description.calls.contains(call))
      found.error("the backend lists devices that are made on demand, but has no {}", call);
  }
  std::size_t tried = 0;
  for (const auto& device : session.healthy) {
    if (!device.on_demand || tried == most_tried) continue;
    ++tried;
    validate_on_demand_edits(session, device, found);
  }
  return fmt::format("edits accepts {} before prepare, and otherwise refuses",
                     counted(tried, "device"));
}

std::string check_edits_unprepared(Session& session, Violations& found) {
  require_abi_1_1(session);
  auto& backend = session.backend_with("prepare");
  session.require_devices();
  std::size_t tried = 0;
  for (const auto& sample : session.accepted) {
    if (sample.claim.unprepared || sample.claim.mode == Mode::standalone) continue;
    ++tried;
    auto claim = sample.claim;
    claim.unprepared = true;
    ClaimEdits edits;
    if (const auto why = refusal_of(backend, [&] { edits = backend.edits(claim); })) {
      found.error("with DRA_CLAIMED_UNPREPARED, edits refuses {}: {}", sample.label, *why);
    } else if (edits != sample.edits && backend.edits(sample.claim) == sample.edits) {
      // Edits that differ each time are reported by edits-repeat.
      found.error("with DRA_CLAIMED_UNPREPARED, the edits for {} differ", sample.label);
    }
  }
  if (tried == 0) throw Skipped("the backend gave no edits for devices that always exist");
  return "the flag changes nothing for devices that always exist";
}

std::string check_config_kinds(Session& session, Violations& found) {
  std::vector<std::string> kinds;
  kinds.reserve(session.description.kinds.size());
  for (const auto& kind : session.description.kinds) kinds.push_back(kind.name);
  for (const auto& device : session.scan.devices) {
    if (device.config_kind.empty() || std::ranges::count(kinds, device.config_kind) > 0) continue;
    found.error("device {} has the config_kind {}, which describe did not give",
                quote(device.hardware_id), quote(device.config_kind));
  }
  if (kinds.empty() && found.errors.empty()) throw Skipped("the backend describes no config kind");
  return "a claim's config may have the kinds " + join(kinds);
}

std::string check_notices(Session& session, Violations& found) {
  const auto& notices = session.scan.notices;
  if (notices.empty()) throw Skipped("the backend gave no notices");
  found.errors = validated({.notices = notices}, session.config.host_root).problems;
  const auto devices = by_hardware_id(session.scan);
  for (const auto& [id, of_device] : notices) {
    if (!devices.contains(id))
      found.error("a notice is about {}, which enumerate did not list", quote(id));
    for (const auto& [name, notice] : of_device) {
      if (notice.reason.empty()) found.warn("the notice {} has no reason", quote(name));
    }
  }
  return "valid notices about " + counted(notices.size(), "device");
}

std::string check_needs(Session& session, Violations& found) {
  const auto& needs = session.scan.needs;
  if (needs.empty()) throw Skipped("the backend names no access that it needs");
  const auto root = (session.config.host_root / "").string();
  for (const auto& need : needs) {
    constexpr std::array verbs{"have", "open", "write to"};
    const auto what = quote(need.what);
    const bool is_path = need.access != Need::Access::capability;
    if (is_path && !need.what.starts_with('/')) {
      found.error("the need {} is not an absolute path", what);
    } else if (is_path && root != "/" && need.what.starts_with(root)) {
      found.error("the need {} contains host_root", what);
    } else if (!is_path && !need.what.starts_with("CAP_")) {
      found.error("the need {} is not a capability like CAP_MKNOD", what);
    } else if (const auto lack = unmet(need, session.config.host_root)) {
      found.warn("when run as this command is, {}", *lack);
    }
    if (need.purpose.empty()) found.warn("the need {} has no purpose", what);
    found.notes.push_back(fmt::format("it needs to {} {}: {}",
                                      verbs.at(static_cast<std::size_t>(need.access)), what,
                                      printable(need.purpose)));
  }
  return "this process meets " + counted(needs.size(), "need");
}

std::string check_diagnose(Session& session, Violations& found) {
  const auto findings = session.backend_with("diagnose").diagnose();
  for (const auto& [level, summary, fix] : findings) {
    if (level < DRA_LOG_INFO || level > DRA_LOG_ERROR)
      found.error("the finding {} has the level {}", quote(summary), level);
    if (summary.empty()) found.error("a finding has no summary");
    if (!is_utf8(summary) || !is_utf8(fix))
      found.error("the finding {} is not UTF-8", quote(summary));
    if (level <= DRA_LOG_INFO) continue;
    if (fix.empty()) found.warn("the finding {} has no fix", quote(summary));
    found.notes.push_back("the backend reports: " + printable(summary));
  }
  return counted(findings.size(), "finding");
}

std::string check_restart(Session& session, Violations& found) {
  require_abi_1_1(session);
  // A process remembers the request, and gives it with every later scan.
  const auto reason_of = [](Backend& backend) { return backend.scan({TextMap()}).restart; };
  const auto first = reason_of(session.backend());
  if (!first) return "the backend has not asked for a new process";
  if (const auto again = reason_of(session.start_second(session.config.host_root).backend)) {
    found.error("a new process asks for a restart at once: {}", printable(*again));
  } else {
    found.warn("the backend asked for a restart during these checks: {}", printable(*first));
  }
  return {};
}

void validate_older_edits(const Session& session, Backend& backend, const SampleClaim& sample,
                          Violations& found) {
  const auto why = refusal_of(backend, [&] {
    const auto edits = backend.edits(sample.claim);
    if (edits != sample.edits) require_valid(edits);  // The same edits have been judged already.
    // That agent drops the type and the numbers, and so the runtime looks for the node.
    for (const auto& node : nodes_in(edits)) {
      if (node.type != 0) validate_node(session.config.host_root, host_path_of(node), found);
    }
  });
  if (why) found.error("the backend gives no valid edits for {} there: {}", sample.label, *why);
}

std::string check_abi_1_0_host(Session& session, Violations& found) {
  require_abi_1_1(session);
  const auto older = session.start_second(session.config.host_root, Session::Host::abi_1_0);
  for (const auto& parameter : older.backend.description().parameters) {
    if (parameter.name.find('.') == std::string::npos) continue;
    found.error("the parameter {} has a dot, for which an agent of ABI 1.0 refuses the backend",
                quote(parameter.name));
  }
  for (const auto& device : older.scan.devices) {
    if (!device.on_demand) continue;
    found.error("device {} is made on demand, but is listed for a host of ABI 1.0",
                quote(device.hardware_id));
  }
  const auto listed = by_hardware_id(older.scan);
  const auto is_listed = [&](const HeldDevice& device) {
    const auto same = listed.find(device.hardware_id);
    return same != listed.end() && (device.share_id.empty() || same->second->shareable);
  };
  std::size_t tried = 0;
  for (auto sample : session.accepted) {
    if (sample.claim.unprepared || !std::ranges::all_of(sample.claim.devices, is_listed)) continue;
    ++tried;
    for (auto& device : sample.claim.devices)
      device.parameters = defaults_of(older.backend.description().parameters);
    validate_older_edits(session, older.backend, sample, found);
  }
  return fmt::format("there it lists {}, and gives edits for {}", counted(listed.size(), "device"),
                     counted(tried, "claim"));
}

}  // namespace

std::vector<Check> abi_1_1_checks() {
  return {
      {"on-demand", check_on_demand,
       "prepare makes a DRA_DEVICE_ON_DEMAND, and unprepare removes it. The agent first asks for "
       "its edits with DRA_CLAIMED_UNPREPARED, and a refusal ends the claim. Any other answer goes "
       "to a container, so it must be complete.",
       "With the flag, leave out what does not exist yet and return DRA_OK. Without it, refuse a "
       "device that does not exist, or for admin access leave it out."},
      {"edits-unprepared", check_edits_unprepared,
       "DRA_CLAIMED_UNPREPARED allows incomplete edits only for a DRA_DEVICE_ON_DEMAND. In "
       "device-plugin mode, containers get the first answer for any other device.",
       "Test the flag only for devices that are made on demand."},
      {"config-kinds", check_config_kinds,
       "A device's config_kind is one of the kinds that describe gives. Otherwise no config with a "
       "kind can ever apply to the device.",
       "Describe the kind with the sink's config_kind, or correct the device's."},
      {"notices", check_notices,
       "A notice is about a listed device, which has up to 8. Its name is a DNS label other than "
       "degraded, unhealthy, unknown and excluded, and its value has up to 63 letters, digits and "
       "-_. The agent leaves out any other.",
       "Pass the hardware_id, and put free text in the reason."},
      {"needs", check_needs,
       "A need is a capability such as CAP_MKNOD, or a path as the machine itself sees it, with a "
       "purpose. The agent tells the operator of each need that it does not meet.",
       "Correct a need that is wrong. One that is not met depends on who runs this command, so "
       "grant it to the agent."},
      {"diagnose", check_diagnose,
       "diagnose succeeds in a read-only process. Each finding has a summary and the level "
       "DRA_LOG_INFO, DRA_LOG_WARNING or DRA_LOG_ERROR, and the last two come with a fix.",
       "Report what is wrong with the machine as a finding, and return DRA_OK."},
      {"restart", check_restart,
       "restart is for a change that only a new process can take up. A backend that asks in every "
       "process is restarted for ever, and serves no claim.",
       "Remember what open found, and ask only when that has changed."},
      {"abi-1.0-host", check_abi_1_0_host,
       "An older agent loads this backend too. There, what backend.h marks 1.1 is missing, a "
       "parameter's name has no dot, and no device is made on demand.",
       "Test each newer member of the host's structs with DRA_HAS, and do without it."},
  };
}

}  // namespace polydra::core::conformance
