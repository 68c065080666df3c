#include "core/claims/cdi/claim_specs.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/claims/cdi/spec.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t max_spec_size = 64 * mib;

// Runtimes cache specs, so the UID keeps a name from ever meaning another claim. The suffix says
// how the device is held, which lets a lost record be recovered from the spec.
std::vector<std::string> device_names(const Record& record) {
  std::vector<std::string> names;
  std::map<std::string, int> uses;
  for (const auto& device : record.devices) {
    const auto* access = device.admin ? ".admin" : device.share_id.empty() ? "" : ".share";
    auto name = fmt::format("{}-{}{}", record.claim.uid, device.name, access);
    if (const int use = ++uses[name]; use > 1) name += fmt::format(".{}", use);
    names.push_back(std::move(name));
  }
  return names;
}

std::string request_name(const Record& record, const std::string& request) {
  return record.claim.uid + "_" + request;
}

/// An adopted record's files, and whether each defines only ids that other claims may share.
std::map<std::string, bool> adopted_files(const Record& record) {
  std::map<std::string, bool> files;
  for (const auto& device : record.devices) {
    for (const auto& id : device.adopted_ids) {
      auto& shared = files.try_emplace(id.file_name, true).first->second;
      shared = shared && id.shared;
    }
  }
  return files;
}

// Each old id of a device gets all that the device needs, so a shared id need only resolve.
TextMap render_adopted(const Record& record, const ClaimEdits& edits) {
  std::map<std::string, std::pair<std::string, std::vector<CdiDevice>>> files;
  std::set<std::string> seen;
  for (std::size_t i = 0; i < record.devices.size(); ++i) {
    const auto all = combined(edits.requests.at(record.devices[i].request), edits.devices.at(i));
    for (const auto& [id, file_name, shared] : record.devices[i].adopted_ids) {
      if (!seen.insert(id).second) continue;
      auto& [kind, devices] = files[file_name];
      kind = id.substr(0, id.find('='));
      devices.push_back({id.substr(kind.size() + 1), shared ? Edits() : all});
    }
  }
  TextMap contents;
  for (const auto& [name, file] : files) contents[name] = render_spec(file.first, file.second);
  return contents;
}

void add_unless_omitted(Edits& edits, const std::string& name, const std::string& value) {
  const auto omits = [&](const std::string& pattern) { return matches_pattern(name, pattern); };
  if (std::ranges::none_of(edits.omitted_env, omits)) edits.env.emplace(name, value);
}

/// An unreadable spec counts as missing, which is safe only for a caller that then rewrites it.
std::optional<std::string> read_if_possible(const fs::path& path) {
  try {
    return read_file(path, max_spec_size);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

ClaimSpecs::ClaimSpecs(fs::path directory, std::string driver, std::string node_name)
    : directory_(std::move(directory)),
      driver_(std::move(driver)),
      node_name_(std::move(node_name)) {}

std::string ClaimSpecs::kind() const { return fmt::format("k8s.{}/claim", driver_); }

fs::path ClaimSpecs::path_of(const std::string& uid) const {
  return directory_ / fmt::format("polydra-{}_{}.json", driver_, uid);
}

std::optional<std::string> ClaimSpecs::uid_of(const std::string& file_name) const {
  const auto prefix = fmt::format("polydra-{}_", driver_);
  auto uid = between(file_name, prefix, file_name.ends_with(".tmp") ? ".json.tmp" : ".json");
  return uid && is_holder_id(*uid) ? uid : std::nullopt;
}

std::vector<std::vector<std::string>> ClaimSpecs::ids(const Record& record) const {
  const auto names = device_names(record);
  const auto prefix = kind() + '=';
  std::vector<std::vector<std::string>> all(names.size());
  std::set<std::string> requests;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto& device = record.devices[i];
    if (record.origin != Origin::adopted) {
      all[i] = {prefix + names[i]};
      // A container gets all devices of a request or none, so the request's id is needed once.
      // CRI-O applies an id as often as it is given, and would run the request's hooks that often.
      if (requests.insert(device.request).second)
        all[i].push_back(prefix + request_name(record, device.request));
      continue;
    }
    for (const auto& id : device.adopted_ids) {
      all[i].insert(id.shared ? all[i].end() : all[i].begin(), id.id);
    }
  }
  return all;
}

TextMap ClaimSpecs::render(const Record& record, const ClaimEdits& given) const {
  auto edits = given;
  for (auto& [request, request_edits] : edits.requests) {
    if (mode_of(record.claim.uid) != Mode::dra) break;
    add_unless_omitted(request_edits, "KUBERNETES_NODE_NAME", node_name_);
    add_unless_omitted(request_edits, "DRA_RESOURCE_DRIVER_NAME", driver_);
  }
  if (record.origin == Origin::adopted) return render_adopted(record, edits);
  std::vector<CdiDevice> devices;
  for (const auto& name : device_names(record)) {
    devices.push_back({name, std::move(edits.devices.at(devices.size()))});
  }
  for (auto& [request, request_edits] : edits.requests) {
    devices.push_back({request_name(record, request), std::move(request_edits)});
  }
  return {{path_of(record.claim.uid).filename(), render_spec(kind(), devices)}};
}

bool ClaimSpecs::write(const Record& record, const TextMap& rendered) {
  const auto adopted = adopted_files(record);
  bool changed = false;
  for (const auto& [name, content] : rendered) {
    const bool shared = adopted.contains(name) && adopted.at(name);
    std::unique_lock lock(mutex_);
    written_[record.claim.uid] = stable_hash(content);
    // The mutex also keeps this process's writers of a shared file apart.
    if (!shared) lock.unlock();
    const auto path = directory_ / name;
    const auto current = read_if_possible(path);
    if (current == content || (shared && !current.value_or("").empty())) continue;
    // A spec needs no sync: after a power loss the kubelet prepares again, which rewrites it.
    replace_file(path, content, Sync::no, 0644);
    changed = true;
  }
  return changed;
}

std::vector<fs::path> ClaimSpecs::own_files(const Record& record) const {
  std::vector<fs::path> files{path_of(record.claim.uid)};
  for (const auto& [name, shared] : adopted_files(record)) {
    if (!shared) files.push_back(directory_ / name);
  }
  return files;
}

bool ClaimSpecs::remove(const Record& record) {
  const bool existed = exists(record);
  for (const auto& file : own_files(record)) {
    remove_file(file);
    remove_file(staging_path(file));
  }
  const std::lock_guard lock(mutex_);
  written_.erase(record.claim.uid);
  return existed;
}

void ClaimSpecs::remove_shared(const Record& record, const std::vector<Record>& others) {
  for (const auto& file : adopted_files(record)) {
    if (std::ranges::none_of(others, [&](const Record& other) {
          return adopted_files(other).contains(file.first);
        })) {
      remove_file(directory_ / file.first);
    }
  }
}

bool ClaimSpecs::exists(const Record& record) const {
  const auto files = own_files(record);
  return std::ranges::any_of(files, path_exists);
}

bool ClaimSpecs::is_as_written(const std::string& uid) {
  const auto current = read_if_possible(path_of(uid));
  const std::lock_guard lock(mutex_);
  const auto written = written_.find(uid);
  if (written == written_.end()) return false;
  if (current && written->second == stable_hash(*current)) return true;
  written_.erase(written);  // Perhaps another agent released the claim, and no remove will come.
  return false;
}

std::vector<HeldDevice> ClaimSpecs::devices_in(const std::string& uid) const {
  std::vector<HeldDevice> devices;
  try {
    for (const auto& name : device_names_in(read_file(path_of(uid), max_spec_size).value_or(""))) {
      if (auto device = device_from_cdi_name(name, uid)) devices.push_back(std::move(*device));
    }
  } catch (const SystemError& error) {
    if (error.code() != EISDIR) throw;
  } catch (const Error&) {
    return {};
  }
  return devices;
}

std::optional<HeldDevice> device_from_cdi_name(const std::string& name, const std::string& uid) {
  const auto parts = split(between(name, uid + "-", "").value_or(""), '.');
  if (!is_dns_label(parts[0])) return std::nullopt;
  const auto access = parts.size() > 1 ? parts[1] : "";
  return HeldDevice{.name = parts[0],
                    .admin = access == "admin",
                    .share_id = access == "share" ? unknown_share_id : ""};
}

}  // namespace polydra::core
