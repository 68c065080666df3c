#include "core/frontends/dra/services.hpp"

#include <algorithm>

#include "core/frontends/kubelet/grpc.hpp"
#include "dra_v1.grpc.pb.h"
#include "dra_v1beta1.grpc.pb.h"
#include "health_v1.grpc.pb.h"
#include "health_v1alpha1.grpc.pb.h"
#include "registration.grpc.pb.h"

namespace polydra::core {
namespace {

constexpr int max_claims_per_call = 256;
// The kubelet takes 30 s of silence about a device to mean that its health is unknown.
constexpr auto heartbeat = 10s;
// When any agent's stream ends, the kubelet forgets the health of all of the driver's devices. So
// it is repeated quickly while another agent serves the driver, and until that one has exited.
constexpr auto overlap_heartbeat = 250ms;
constexpr auto overlap_margin = 3s;

class Registration final : public pluginregistration::Registration::Service {
 public:
  Registration(PluginParts parts, std::string endpoint)
      : parts_(std::move(parts)), endpoint_(std::move(endpoint)) {}

  grpc::Status GetInfo(grpc::ServerContext* /*context*/,
                       const pluginregistration::Empty* /*request*/,
                       pluginregistration::PluginInfo* info) override {
    info->set_type("DRAPlugin");
    info->set_name(parts_.driver);
    info->set_endpoint(endpoint_);
    // Some kubelets take the first that they know.
    for (const char* version : {"v1.DRAPlugin", "v1beta1.DRAPlugin", "v1.DRAResourceHealth",
                                "v1alpha1.DRAResourceHealth"}) {
      info->add_supported_versions(version);
    }
    return grpc::Status::OK;
  }

  grpc::Status NotifyRegistrationStatus(grpc::ServerContext* /*context*/,
                                        const pluginregistration::RegistrationStatus* status,
                                        pluginregistration::Empty* /*response*/) override {
    parts_.on_registration(status->plugin_registered() ? std::nullopt
                                                       : std::optional(status->error()));
    return grpc::Status::OK;
  }

 private:
  const PluginParts parts_;
  const std::string endpoint_;
};

std::vector<ClaimRef> claims_in(const dra::ClaimsRequest& request) {
  std::vector<ClaimRef> claims;
  std::set<std::string> seen;
  for (const auto& claim : request.claims()) {
    if (seen.insert(claim.uid()).second)
      claims.push_back({claim.uid(), claim.namespace_(), claim.name()});
  }
  return claims;
}

grpc::Status too_many_claims() {
  return {grpc::StatusCode::INVALID_ARGUMENT,
          fmt::format("a call may name at most {} claims", max_claims_per_call)};
}

void fill(dra::PrepareResult& result, const ClaimOutcome& outcome, const std::string& pool) {
  result.set_error(outcome.error);
  for (const auto& prepared : outcome.devices) {
    auto& device = *result.add_devices();
    if (!prepared.request.empty()) device.add_request_names(prepared.request);
    device.set_pool_name(pool);
    device.set_device_name(prepared.name);
    for (const auto& id : prepared.cdi_ids) device.add_cdi_device_ids(id);
    if (!prepared.share_id.empty()) device.set_share_id(prepared.share_id);
  }
}

template <class Version>
class DraPlugin final : public Version::Service {
 public:
  DraPlugin(PluginParts parts, std::shared_mutex& calls)
      : parts_(std::move(parts)), calls_(calls) {}

  grpc::Status NodePrepareResources(grpc::ServerContext* context, const dra::ClaimsRequest* request,
                                    dra::PrepareResponse* response) override {
    if (request->claims_size() > max_claims_per_call) return too_many_claims();
    const std::shared_lock in_flight(calls_);
    for (const auto& [uid, outcome] : parts_.claims.prepare(
             claims_in(*request), deadline_of(*context), [&] { return context->IsCancelled(); })) {
      fill((*response->mutable_claims())[uid], outcome, parts_.node_name);
    }
    return grpc::Status::OK;
  }

  grpc::Status NodeUnprepareResources(grpc::ServerContext* context,
                                      const dra::ClaimsRequest* request,
                                      dra::UnprepareResponse* response) override {
    if (request->claims_size() > max_claims_per_call) return too_many_claims();
    const std::shared_lock in_flight(calls_);
    for (const auto& [uid, outcome] :
         parts_.claims.unprepare(claims_in(*request), deadline_of(*context))) {
      (*response->mutable_claims())[uid].set_error(outcome.error);
    }
    return grpc::Status::OK;
  }

 private:
  const PluginParts parts_;
  std::shared_mutex& calls_;
};

// A degraded device still works, and the kubelet has no word for that but the message.
dra::HealthStatus to_status(Health health) {
  if (health == Health::unknown) return dra::UNKNOWN;
  return health == Health::unhealthy ? dra::UNHEALTHY : dra::HEALTHY;
}

dra::HealthResponse health_of(const Snapshot& snapshot, const PluginParts& parts) {
  const auto may_share = [](const KnownDevice& known) { return known.device.may_share; };
  const auto held =
      std::ranges::any_of(snapshot.devices, may_share) ? parts.holdings() : Holdings();
  dra::HealthResponse response;
  for (const auto& known : snapshot.devices) {
    auto& entry = *response.add_devices();
    entry.mutable_device()->set_pool_name(parts.node_name);
    entry.mutable_device()->set_device_name(known.device.name);
    entry.set_health(snapshot.offered ? to_status(known.health.health) : dra::UNKNOWN);
    entry.set_message(snapshot.offered ? known.health.reason
                                       : "its backend is removed or disabled");
    entry.set_last_updated_time(std::time(nullptr));
    entry.set_health_check_timeout_seconds(3 * heartbeat.count());
    // The kubelet knows a holder's device by the name that was allocated.
    for (const auto& name : replicas_to_offer(known.device, false, held)) {
      auto& replica = *response.add_devices() = entry;
      replica.mutable_device()->set_device_name(name);
    }
  }
  return response;
}

bool has_sibling_socket(const fs::path& endpoint) {
  std::error_code error;
  for (fs::directory_iterator entry(endpoint.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const auto name = entry->path().filename();
    if (name != endpoint.filename() && name.native().starts_with("dra") &&
        name.extension() == ".sock") {
      return true;
    }
  }
  return false;
}

template <class Version>
class ResourceHealth final : public Version::Service {
 public:
  ResourceHealth(PluginParts parts, fs::path endpoint, std::stop_token stop)
      : parts_(std::move(parts)), endpoint_(std::move(endpoint)), stop_(std::move(stop)) {}

  grpc::Status NodeWatchResources(grpc::ServerContext* /*context*/,
                                  const dra::HealthRequest* /*request*/,
                                  grpc::ServerWriter<dra::HealthResponse>* stream) override {
    auto snapshot = parts_.inventory.snapshot();
    TimePoint overlap_until{};
    while (!stop_.stop_requested() && stream->Write(health_of(*snapshot, parts_))) {
      if (has_sibling_socket(endpoint_)) overlap_until = after(overlap_margin);
      const auto due = Clock::now() < overlap_until ? after(overlap_heartbeat) : after(heartbeat);
      snapshot = parts_.inventory.next(snapshot, due, stop_);
    }
    return grpc::Status::OK;
  }

 private:
  const PluginParts parts_;
  const fs::path endpoint_;
  const std::stop_token stop_;
};

}  // namespace

std::vector<std::shared_ptr<grpc::Service>> make_services(const PluginParts& parts,
                                                          const std::string& endpoint,
                                                          const std::stop_token& stop,
                                                          std::shared_mutex& calls) {
  namespace api = k8s::io::kubelet::pkg::apis::dra;
  return {std::make_shared<Registration>(parts, endpoint),
          std::make_shared<DraPlugin<api::v1::DRAPlugin>>(parts, calls),
          std::make_shared<DraPlugin<api::v1beta1::DRAPlugin>>(parts, calls),
          std::make_shared<ResourceHealth<::v1::DRAResourceHealth>>(parts, endpoint, stop),
          std::make_shared<ResourceHealth<::v1alpha1::DRAResourceHealth>>(parts, endpoint, stop)};
}

}  // namespace polydra::core
