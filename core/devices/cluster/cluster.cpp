#include "core/devices/cluster/cluster.hpp"

#include <algorithm>

#include "core/base/clock.hpp"
#include "core/base/json.hpp"
#include "core/base/log.hpp"
#include "core/kube/events.hpp"
#include "core/kube/pod_devices.hpp"

namespace polydra::core {
namespace {

using namespace std::string_literals;

// Every version of the API that has slices has claims too.
constexpr std::string_view discovered_resource = "resourceslices";

// Of tenants' objects, only what is needed is parsed. The API bounds these fields of a claim, but
// not those of a pod.
constexpr std::size_t pod_field_limit = mib;
constexpr const char* pod_fields =
    "metadata{uid} spec{nodeName resourceClaims containers{name resources{claims}} "
    "initContainers{name resources{claims}}} "
    "status{podIP resourceClaimStatuses extendedResourceClaimStatus}";
constexpr const char* claim_fields =
    "metadata{uid namespace name annotations{resource.kubernetes.io/pod-claim-name}} "
    "spec{devices{requests{name allocationMode exactly{allocationMode} "
    "firstAvailable{name allocationMode}}}} status{reservedFor allocation{devices}}";
constexpr const char* claim_status_fields =
    "metadata{uid resourceVersion} status{devices allocation{devices{results}}}";

std::string collection(const std::string& version, std::string_view resource) {
  return fmt::format("/apis/{}/{}/{}", dra_group, version, resource);
}

std::string claim_resource(const ClaimRef& ref) {
  return fmt::format("namespaces/{}/resourceclaims/{}", url_encoded(ref.namespace_name),
                     url_encoded(ref.name));
}

// From Kubernetes 1.36, validation checks the permission on resourceclaims/driver for each driver
// whose entries change. A patch may change other drivers' bytes, so with such entries the refusal
// may be about this claim alone.
bool lacks_status_permission(const ApiError& refusal, const Json& claim,
                             const std::string& driver) {
  const auto is_ours = [&](const Json& entry) { return text_of(entry, "driver") == driver; };
  return refusal.is_denied_by_authorizer() ||
         (refusal.has_cause("FieldValueForbidden", "status.devices") &&
          std::ranges::all_of(items_of(member(claim, "status"), "devices"), is_ours));
}

}  // namespace

std::string Cluster::version(const CallContext& call) {
  if (auto served = discovery_.version(dra_group, dra_versions, discovered_resource, call))
    return *served;
  throw Error(
      "the API server serves none of resource.k8s.io v1, v1beta2 and v1beta1; DRA needs Kubernetes "
      "1.34, or 1.32 with the DynamicResourceAllocation gate and the beta API turned on");
}

template <class Use>
auto Cluster::with_version(const CallContext& call, const Use& use) {
  const auto known = version(call);
  try {
    return use(known);
  } catch (const ApiError& error) {
    if (error.status() != 404 || error.is_missing_object()) throw;
    discovery_.forget(discovered_resource);
  }
  return use(version(call));
}

std::optional<KubernetesVersion> Cluster::server_version(const CallContext& call) {
  return core::server_version(api_, call);
}

NodeInfo Cluster::node(const CallContext& call) {
  try {
    const auto object = api_.get("/api/v1/nodes/" + node_name_, call);
    const auto& metadata = member(object, "metadata");
    return {text_of(metadata, "uid"), text_map_of(metadata, "labels")};
  } catch (const ApiError& error) {
    if (!error.is_missing_object()) throw;
    throw Error("the cluster has no Node named {}; set node_name to this node's name", node_name_);
  }
}

void Cluster::warn_once_if_permanent(const std::string& consequence, const ApiError& error) {
  const auto status = error.status();
  if (status >= 500 || status == 429 || status == 401) throw error;
  const std::lock_guard lock(mutex_);
  if (warned_.insert(consequence).second) log::warn("{}: {}", consequence, error.what());
}

bool Cluster::has_kubelet_credentials(const CallContext& call) {
  std::unique_lock lock(mutex_);
  if (kubelet_credentials_) return *kubelet_credentials_;
  lock.unlock();
  std::string user;
  try {
    const auto status = api_.review("authentication.k8s.io", "SelfSubjectReview", {}, call);
    user = text_of(member(status, "userInfo"), "username");
  } catch (const ApiError& error) {
    if (error.status() != 403 && error.status() != 404) throw;
  }
  lock.lock();
  return kubelet_credentials_.emplace(user.starts_with("system:node:"));
}

PodInfo Cluster::pod(const std::string& namespace_name, const std::string& name,
                     const CallContext& call) {
  try {
    const auto object = api_.get(fmt::format("/api/v1/namespaces/{}/pods/{}",
                                             url_encoded(namespace_name), url_encoded(name)),
                                 call, {pod_fields, pod_field_limit});
    if (text_of(member(object, "spec"), "nodeName") != node_name_) return {.gone = true};
    PodInfo pod{text_of(member(object, "metadata"), "uid"),
                text_of(member(object, "status"), "podIP")};
    if (omitted_field(object).empty()) pod.requests = read_pod_devices(object).requests_by_claim();
    return pod;
  } catch (const ApiError& error) {
    // The node authorizer lets a kubelet read its own pods only, so it forbids one that is gone.
    const bool gone =
        error.is_missing_object() || (error.status() == 403 && has_kubelet_credentials(call));
    if (!gone) {
      warn_once_if_permanent(
          "cannot get pods, so per-pod metrics are off and kubectl describe omits pods' health "
          "Events; grant the RBAC permission, in the chart with rbac.readPods=true unless it is "
          "hardened",
          error);
    }
    return {.gone = gone};
  }
}

// The patch comes first, since it needs no more than the permission that every role has.
bool Cluster::write_status(const std::string& claim_path, const Json& claim,
                           const std::string& patch, const std::string& driver,
                           const CallContext& call) {
  std::optional<std::string> update;
  try {
    api_.send({"PATCH", claim_path + "/status", patch}, call);
    return true;
  } catch (const ApiError& error) {
    if (error.status() != 403 && error.status() != 422) throw;
    if (lacks_status_permission(error, claim, driver)) {
      warn_once_if_permanent(
          "claims get no status.devices; grant the RBAC permissions that `polydra doctor` names, "
          "or set kubernetes.claim_status = false",
          error);
      return false;
    }
    const auto stored = api_.send({.method = "GET",
                                   .path = claim_path,
                                   .accept = protobuf_media_type + ", application/json"s},
                                  call);
    update = claim_status_update(stored, patch, driver, node_name_);
    if (!update) throw;
  }
  api_.send({.method = "PUT",
             .path = claim_path + "/status",
             .body = *update,
             .content_type = protobuf_media_type},
            call);
  return true;
}

bool Cluster::describe_devices(const ClaimRef& ref, const std::string& driver,
                               const std::vector<DeviceStatus>& statuses, const CallContext& call) {
  const std::pair scope(ref.namespace_name, driver);
  std::unique_lock lock(mutex_);
  std::erase_if(no_status_until_, [](const auto& hold) { return hold.second <= Clock::now(); });
  if (no_status_until_.contains(scope)) return false;
  lock.unlock();
  for (bool writing = false;; writing = false) {
    try {
      const bool permitted = with_version(call, [&](const std::string& served) {
        const auto path = collection(served, claim_resource(ref));
        const auto claim = api_.get(path, call, {claim_status_fields});
        const auto patch =
            claim_status_patch(claim, driver, node_name_, statuses, std::time(nullptr));
        writing = patch && text_of(member(claim, "metadata"), "uid") == ref.uid;
        return !writing || write_status(path, claim, *patch, driver, call);
      });
      lock.lock();
      if (!permitted) no_status_until_[scope] = after(1h);
      return permitted;
    } catch (const ApiError& error) {
      if (error.status() == 409 && pause_for(jittered(100ms), call.stop)) continue;
      // The node authorizer forbids a kubelet to read a claim once the claim's last pod is gone.
      const bool gone = error.is_missing_object() || (error.status() == 403 && !writing);
      if (gone || error.status() == 409) return true;
      warn_once_if_permanent(
          "some claims get no status.devices, since the API server refuses both a patch and an "
          "update of them; `polydra doctor` checks the RBAC permissions",
          error);
      return true;
    }
  }
}

bool Cluster::record(const Event& event, const CallContext& call) {
  // `kubectl describe node` finds Events that have the node's name for its UID, as the kubelet's
  // do.
  Json about{{"kind", "Node"}, {"name", node_name_}, {"uid", node_name_}};
  if (event.pod) {
    const auto& [namespace_name, name] = *event.pod;
    const auto found = pod(namespace_name, name, call);
    if (found.gone) return false;
    about = {{"apiVersion", "v1"},
             {"kind", "Pod"},
             {"namespace", namespace_name},
             {"name", name},
             {"uid", found.uid}};
  }
  auto json = new_event(about, event.warning, event.reason, event.message, event.time, "polydra");
  json["metadata"][event.name.empty() ? "generateName" : "name"] =
      event.name.empty() ? "polydra-" : event.name;
  if (!event.annotations.empty()) json["metadata"]["annotations"] = event.annotations;
  json["source"]["host"] = node_name_;
  // A wait that the server asks for would hold up the Events of other namespaces.
  api_.send({.method = "POST",
             .path = fmt::format("/api/v1/namespaces/{}/events",
                                 url_encoded(text_of(json["metadata"], "namespace"))),
             .body = to_text(json),
             .retried = false},
            call);
  return true;
}

std::optional<Claim> Cluster::claim(const ClaimRef& ref, const CallContext& call) {
  try {
    auto found = claim_from_json(with_version(call, [&](const std::string& served) {
      return api_.get(collection(served, claim_resource(ref)), call, {claim_fields});
    }));
    if (found.ref.uid.empty()) throw Error("the API server's answer is not a ResourceClaim");
    return found;
  } catch (const ApiError& error) {
    if (error.is_missing_object()) return std::nullopt;
    throw;
  }
}

std::optional<Claim> Cluster::claim_by_uid(const std::string& uid, const CallContext& call) {
  std::optional<Claim> found;
  with_version(call, [&](const std::string& served) {
    api_.list(collection(served, "resourceclaims"), call,
              {.selection = {claim_fields}, .on_item = [&](const Json& item) {
                 if (text_of(member(item, "metadata"), "uid") == uid) found = claim_from_json(item);
               }});
  });
  return found;
}

std::string Cluster::slices_path(const std::string& driver, const CallContext& call) {
  return collection(version(call), "resourceslices?fieldSelector=") +
         url_encoded(fmt::format("spec.nodeName={},spec.driver={}", node_name_, driver));
}

std::vector<Slice> Cluster::slices(const std::string& driver, const CallContext& call) {
  std::vector<Slice> found;
  with_version(call, [&](const std::string&) {
    api_.list(slices_path(driver, call), call,
              {.on_start = [&] { found.clear(); },
               .on_item = [&](const Json& item) { found.push_back(slice_from_json(item)); }});
  });
  return found;
}

Slice Cluster::write(const Slice& slice, const SliceOwner& owner, Write mode,
                     const CallContext& call) {
  const auto answer = with_version(call, [&](const std::string& served) {
    const bool exists = !slice.uid.empty();
    const auto path = collection(served, "resourceslices") + (exists ? "/" + slice.name : "") +
                      (mode == Write::dry_run ? "?dryRun=All" : "");
    return api_.send({exists ? "PUT" : "POST", path, slice_to_json(slice, owner, served)}, call);
  });
  return slice_from_json(parse_json(answer, "the API server's answer"));
}

void Cluster::remove(const Slice& slice, const CallContext& call) {
  Json options{{"apiVersion", "v1"}, {"kind", "DeleteOptions"}};
  options["preconditions"] = {{"uid", slice.uid}, {"resourceVersion", slice.resource_version}};
  try {
    with_version(call, [&](const std::string& served) {
      api_.send({"DELETE", collection(served, "resourceslices/" + slice.name), to_text(options)},
                call);
    });
  } catch (const ApiError& error) {
    if (!error.is_missing_object()) throw;
  }
}

}  // namespace polydra::core
