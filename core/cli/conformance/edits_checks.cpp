// Checks the container edits that the backend returns for sample claims.
#include "core/base/text.hpp"
#include "core/claims/cdi/spec.hpp"
#include "core/cli/conformance/checks.hpp"
#include "core/devices/inventory/validation.hpp"

namespace polydra::core::conformance {
namespace {

void add_share_sample(std::vector<SampleClaim>& samples, const Session& session,
                      const std::vector<Device>& primary) {
  const auto with_shares =
      validated(session.scan, session.config.host_root, session.shares_to_try());
  const auto shared = by_hardware_id(with_shares);
  for (const auto& given : primary) {
    const auto& device = given.shareable ? given : *shared.at(given.hardware_id);
    if (!device.shareable) continue;
    auto claim = session.claim_for({device}, Mode::dra);
    claim.devices[0].share_id = "00000000-0000-4000-8000-000000000002";
    claim.devices[0].share = default_share(device);
    samples.push_back({"a share of " + device.name, claim});
    return;
  }
}

void add_dra_samples(std::vector<SampleClaim>& samples, const Session& session,
                     const std::vector<Device>& primary) {
  // Nothing is prepared for admin access, so it makes no device on demand.
  auto existing = primary;
  std::erase_if(existing, [](const Device& device) { return device.on_demand; });
  auto admin = session.claim_for(existing, Mode::dra);
  for (auto& device : admin.devices) device.admin = true;
  if (!existing.empty()) samples.push_back({"admin access", admin});
  if (primary.size() > 1) {
    auto divided = session.claim_for({primary[0], primary[1]}, Mode::dra);
    divided.devices[1].request = "other";
    samples.push_back({"two requests", divided});
  }
  add_share_sample(samples, session, primary);
}

/// Returns claims for single devices, for each group and for all primary devices. DRA mode adds
/// claims with admin access, with two requests and with a share.
std::vector<SampleClaim> sample_claims(const Session& session, Mode mode) {
  constexpr std::size_t max_single_claims = 128;
  std::vector<SampleClaim> samples;
  std::vector<Device> primary;
  std::map<std::string, std::vector<Device>> groups;
  const auto stride = session.healthy.size() / max_single_claims + 1;
  for (std::size_t i = 0; i < session.healthy.size(); ++i) {
    const auto& device = session.healthy[i];
    if (i % stride == 0) samples.push_back({device.name, session.claim_for({device}, mode)});
    if (!device.secondary && !(device.on_demand && mode == Mode::standalone))
      primary.push_back(device);
    for (const auto& group : device.groups) groups[group.first].push_back(device);
  }
  for (const auto& [name, members] : groups)
    samples.push_back({"the group " + quote(name), session.claim_for(members, mode)});
  if (primary.size() > 1) samples.push_back({"all", session.claim_for(primary, mode)});
  if (mode == Mode::dra) add_dra_samples(samples, session, primary);
  // Standalone mode prepares nothing, and so offers no device that is made on demand.
  if (mode == Mode::standalone)
    std::erase_if(samples, [](const SampleClaim& sample) { return sample.claim.unprepared; });
  return samples;
}

/// Validates the backend's answer, and keeps it in the session for later checks.
void accept(Session& session, const SampleClaim& sample, Violations& found) {
  session.accepted.push_back(sample);
  for (const auto& part : parts_of(sample.edits)) {
    try {
      render_spec("example.com/check", {{"check", part}});
    } catch (const Error& error) {
      found.error("{}", error.what());
    }
  }
  if (gives_nothing(sample.edits) && !sample.claim.unprepared)
    found.warn("a container would get no node, mount, variable or hook");
}

template <Mode mode>
std::string check_edits(Session& session, Violations& found) {
  session.require_devices();
  auto& backend = session.backend();
  auto samples = sample_claims(session, mode);
  if (samples.empty()) throw Skipped("this mode offers no device that is made on demand");
  std::vector<std::string> refusals;
  for (auto& sample : samples) {
    if (const auto why = failure_of(backend, [&] { sample.edits = backend.edits(sample.claim); })) {
      if (why->fault() == Fault::abi_misuse) found.error("{}", why->what());
      refusals.push_back(fmt::format("{}: {}", sample.label, why->what()));
    } else {
      accept(session, sample, found);
    }
  }
  auto summary = "valid CDI for " + counted(samples.size() - refusals.size(), "claim");
  if (refusals.empty()) return summary;
  if (refusals.size() == samples.size() && found.errors.empty()) {
    // A backend that gives no name for a mode may not intend to support that mode.
    const auto& description = session.description;
    const auto& name = mode == Mode::standalone ? description.cdi_kind : description.resource_name;
    // In standalone mode only whole chips are offered, and a pod may have split all of them.
    const bool may_be_split =
        mode == Mode::standalone && std::ranges::any_of(session.healthy, &Device::on_demand);
    ((mode != Mode::dra && name.empty()) || may_be_split ? found.warnings : found.errors)
        .push_back("the backend refuses every claim, such as " + refusals[0]);
  }
  return fmt::format("{}; the backend refuses {}, such as {}", summary, refusals.size(),
                     refusals[0]);
}

void require_edits(const Session& session) {
  session.require_devices();
  if (session.accepted.empty()) throw Skipped("the backend gave no edits");
}

std::string check_edits_repeat(Session& session, Violations& found) {
  require_edits(session);
  compare_edits(session, session.backend(), "asked again", found);
  if (found.errors.empty()) {
    compare_edits(session, session.start_second(session.config.host_root).backend,
                  "in a new process", found);
  }
  return "the edits are the same when asked again, and in a new process";
}

/// Returns every string in the edits that could contain a path.
std::vector<std::string> strings_in(const ClaimEdits& edits) {
  std::vector<std::string> all;
  for (const auto& part : parts_of(edits)) {
    for (const auto& node : part.nodes) all.insert(all.end(), {node.path, node.host_path});
    for (const auto& mount : part.mounts) all.insert(all.end(), {mount.path, mount.host_path});
    for (const auto& variable : part.env) all.push_back(variable.second);
    for (const auto& hook : part.hooks) {
      all.push_back(hook.path);
      all.insert(all.end(), hook.args.begin(), hook.args.end());
      all.insert(all.end(), hook.env.begin(), hook.env.end());
    }
  }
  return all;
}

/// Whether the text contains `directory` or a path below it. "/host" does not match "/hostname".
bool mentions(const std::string& text, const std::string& directory) {
  const auto in_name = [](char c) {
    return is_alphanumeric(c) || c == '-' || c == '_' || c == '.';
  };
  const auto padded = ' ' + text + ' ';
  for (auto at = padded.find(directory); at != std::string::npos;
       at = padded.find(directory, at + 1)) {
    if (!in_name(padded[at - 1]) && !in_name(padded[at + directory.size()])) return true;
  }
  return false;
}

std::string check_edits_host_root(Session& session, Violations& found) {
  require_edits(session);
  auto root = (session.config.host_root / "").parent_path().string();
  auto samples = session.accepted;
  // Every path starts with "/", so a second process gets the same machine under another name.
  if (root == "/") {
    root = "/proc/self/root";
    auto& second = session.start_second(root).backend;
    for (auto& sample : samples) {
      if (const auto why = refusal_of(second, [&] { sample.edits = second.edits(sample.claim); }))
        throw Skipped("with host_root {} the backend refuses {}: {}", root, sample.label, *why);
    }
  }
  const auto comes_from_a_setting = [&](const std::string& text) {
    return std::ranges::any_of(session.settings.values, [&](const auto& setting) {
      return setting.second.starts_with(root) && mentions(text, setting.second);
    });
  };
  for (const auto& sample : samples) {
    for (const auto& text : strings_in(sample.edits)) {
      if (mentions(text, root) && !comes_from_a_setting(text))
        found.error("with host_root {} the edits contain {}", root, quote(text));
    }
  }
  return "no edit contains " + root;
}

std::string check_edits_nodes(Session& session, Violations& found) {
  require_edits(session);
  std::set<std::string> paths;
  for (const auto& sample : session.accepted) {
    if (sample.claim.unprepared) continue;
    for (const auto& node : nodes_in(sample.edits)) {
      if (node.type == 0) paths.insert(host_path_of(node));
    }
  }
  if (paths.empty()) throw Skipped("the edits have no device nodes that must exist now");
  for (const auto& path : paths) validate_node(session.config.host_root, path, found);
  return counted(paths.size(), "node") + " found on the machine";
}

}  // namespace

std::vector<Edits> parts_of(const ClaimEdits& edits) {
  auto parts = edits.devices;
  for (const auto& request : edits.requests) parts.push_back(request.second);
  return parts;
}

bool gives_nothing(const ClaimEdits& edits) {
  return std::ranges::all_of(parts_of(edits), [](const Edits& part) {
    return part.nodes.empty() && part.mounts.empty() && part.env.empty() && part.hooks.empty();
  });
}

std::vector<NodeEdit> nodes_in(const ClaimEdits& edits) {
  std::vector<NodeEdit> nodes;
  for (const auto& part : parts_of(edits))
    nodes.insert(nodes.end(), part.nodes.begin(), part.nodes.end());
  return nodes;
}

void validate_node(const fs::path& host_root, const std::string& path, Violations& found) {
  std::error_code error;
  const auto status = fs::symlink_status(host_root / fs::path(path).relative_path(), error);
  if (fs::is_symlink(status) || fs::is_directory(status)) {
    found.error("{} is a {}", quote(path), fs::is_symlink(status) ? "symbolic link" : "directory");
  } else if (error && !is_memory_device(path)) {
    found.warn("{} is missing under {}: {}", quote(path), host_root.native(), error.message());
  }
}

void compare_edits(const Session& session, Backend& backend, std::string_view when,
                   Violations& found) {
  for (const auto& sample : session.accepted) {
    ClaimEdits again;
    if (const auto why = refusal_of(backend, [&] { again = backend.edits(sample.claim); })) {
      found.error("{}, the backend refuses {}: {}", when, sample.label, *why);
    } else if (again != sample.edits) {
      found.error("{}, the edits for {} differ", when, sample.label);
    }
  }
}

std::vector<Check> edits_checks() {
  const char* rule =
      "edits says what a container needs, or refuses the set and says why. Each edit follows "
      "for_device or for_request, paths are absolute, and text is UTF-8.";
  const char* fix =
      "Correct the edit that is named. To refuse a set, call set_error and return DRA_FAILED.";
  return {
      {"edits-dra", check_edits<Mode::dra>, rule, fix},
      {"edits-device-plugin", check_edits<Mode::device_plugin>, rule, fix},
      {"edits-standalone", check_edits<Mode::standalone>, rule, fix},
      {"edits-repeat", check_edits_repeat,
       "edits depends only on the claim and the machine. The agent asks again at any time, also "
       "in a new process, to rebuild a spec.",
       "Use no counter, clock, process id or random number. Make unique names from the claim's "
       "holder."},
      {"edits-host-root", check_edits_host_root,
       "host_root is never put in edits. It is where the agent's container sees the machine, but "
       "the runtime takes paths as the machine itself sees them.",
       "Read <host_root>/dev/npu0, but give /dev/npu0."},
      {"edits-nodes", check_edits_nodes,
       "A node's host_path, or else its path, is a device node on the machine and not a symbolic "
       "link, unless the edit gives its type and numbers. Otherwise the runtime reads those when "
       "the container starts.",
       "Resolve links in edits, and refuse a device whose node is missing."},
  };
}

}  // namespace polydra::core::conformance
