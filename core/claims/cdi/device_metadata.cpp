#include "core/claims/cdi/device_metadata.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/json.hpp"
#include "core/base/names.hpp"
#include "core/devices/cluster/resource_json.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t max_metadata_size = 4 * mib;

std::string container_path(const Record& record, const std::string& request,
                           const std::string& driver) {
  const bool from_template = !record.pod_claim_name.empty();
  return fmt::format("/var/run/kubernetes.io/dra-device-attributes/{}/{}/{}/{}-metadata.json",
                     from_template ? "resourceclaimtemplates" : "resourceclaims",
                     from_template ? record.pod_claim_name : record.claim.name, request, driver);
}

/// Returns 0 for a file that is missing or damaged.
std::int64_t generation_in(const std::string& content) {
  const auto objects = parse_json_objects(content);
  if (!objects || objects->empty()) return 0;
  return int_of(member(objects->front(), "metadata"), "generation").value_or(0);
}

}  // namespace

DeviceMetadata::DeviceMetadata(const fs::path& plugin_dir, std::string driver, std::string pool)
    : directory_(plugin_dir / "polydra-metadata"),
      driver_(std::move(driver)),
      pool_(std::move(pool)),
      unwritten_("the writing of device metadata files for " + driver_) {}

fs::path DeviceMetadata::path_of(const Record& record, const std::string& request) const {
  return directory_ / fmt::format("{}_{}.json", record.claim.uid, request);
}

std::string DeviceMetadata::render(const Record& record, const std::string& request,
                                   const Snapshot& snapshot, std::int64_t generation) const {
  Json entry{{"name", request}};
  for (const auto& held : record.devices) {
    if (held.request != request) continue;
    if (!held.subrequest.empty()) entry["name"] = request + "/" + held.subrequest;
    Json device{{"driver", driver_}, {"pool", pool_}, {"name", held.allocated_names().front()}};
    if (const auto* known = snapshot.find(held.name)) {
      for (const auto& [name, value] : known->device.attributes)
        device["attributes"][name] = attribute_json(value);
    }
    entry["devices"].push_back(std::move(device));
  }
  Json object{{"kind", "DeviceMetadata"},
              {"metadata",
               {{"name", record.claim.name},
                {"namespace", record.claim.namespace_name},
                {"uid", record.claim.uid},
                {"generation", generation}}}};
  object["requests"].push_back(std::move(entry));
  if (!record.pod_claim_name.empty()) object["podClaimName"] = record.pod_claim_name;
  // A reader takes the first version that it knows, and those of Kubernetes 1.36 know only one.
  std::string content;
  for (const char* version : {"v1beta1", "v1alpha1"}) {
    object["apiVersion"] = fmt::format("metadata.resource.k8s.io/{}", version);
    content += to_text(object) + '\n';
  }
  return content;
}

void DeviceMetadata::update(const Record& record, const std::string& request,
                            const Snapshot& snapshot) const {
  const auto path = path_of(record, request);
  const auto current = read_file(path, max_metadata_size).value_or("");
  const auto generation = generation_in(current);
  if (generation > 0 && current == render(record, request, snapshot, generation)) return;
  const auto content = render(record, request, snapshot, generation + 1);
  // In place, because a running container's mount would not follow a rename.
  const auto file = open_or_create(path);
  write_at(file, content, 0, path);
  if (::ftruncate(file.get(), static_cast<off_t>(content.size())) != 0 ||
      ::fchmod(file.get(), 0644) != 0) {
    throw SystemError("write", path.native());
  }
}

void DeviceMetadata::write(const Record& record, const Snapshot& snapshot, ClaimEdits& edits) {
  for (auto& [request, request_edits] : edits.requests) {
    try {
      update(record, request, snapshot);
      request_edits.mounts.push_back(
          {container_path(record, request, driver_), path_of(record, request), "ro,bind"});
      unwritten_.end();
    } catch (const Error& error) {
      unwritten_.begin(
          fmt::format("{}: containers get no device metadata files: {}", driver_, error.what()));
    }
  }
}

// What cannot be removed now is found again by `files`, and must not keep the devices held.
void DeviceMetadata::remove(const Record& record) const {
  std::set<std::string> requests;
  for (const auto& device : record.devices) {
    if (is_dns_label(device.request)) requests.insert(device.request);
  }
  std::error_code left_in_place;
  for (const auto& request : requests) fs::remove(path_of(record, request), left_in_place);
}

bool DeviceMetadata::lacks_a_file(const Record& record) const {
  return std::ranges::any_of(record.devices, [&](const HeldDevice& device) {
    return !stamp_of(path_of(record, device.request));
  });
}

std::multimap<std::string, fs::path> DeviceMetadata::files() const {
  std::multimap<std::string, fs::path> files;
  std::error_code none;
  for (fs::directory_iterator entry(directory_, none), end; !none && entry != end;
       entry.increment(none)) {
    files.emplace(uid_of(entry->path().filename()), entry->path());
  }
  return files;
}

}  // namespace polydra::core
