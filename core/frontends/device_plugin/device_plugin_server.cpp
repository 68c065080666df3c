#include "core/frontends/device_plugin/device_plugin_server.hpp"

#include <grpcpp/channel.h>
#include <grpcpp/server.h>

#include <random>

#include "core/base/text.hpp"
#include "core/devices/inventory/validation.hpp"
#include "core/frontends/kubelet/grpc.hpp"
#include "device_plugin.grpc.pb.h"

namespace polydra::core {
namespace {

namespace api = ::v1beta1;

constexpr const char* kubelet_socket = "kubelet.sock";

void set_options(api::Options& options) {
  options.set_pre_start_required(true);
  options.set_get_preferred_allocation_available(true);
}

api::DeviceList to_message(const std::vector<PluginOffer>& offers) {
  api::DeviceList list;
  for (const auto& offer : offers) {
    auto& device = *list.add_devices();
    device.set_id(offer.name);
    device.set_health(offer.healthy ? "Healthy" : "Unhealthy");
    if (offer.numa_node) device.mutable_topology()->add_nodes()->set_id(*offer.numa_node);
  }
  return list;
}

api::ContainerEdits to_message(const Allocation& allocation) {
  api::ContainerEdits message;
  message.mutable_envs()->insert(allocation.edits.env.begin(), allocation.edits.env.end());
  for (const auto& edit : allocation.edits.nodes) {
    auto& node = *message.add_devices();
    node.set_container_path(edit.path);
    node.set_host_path(edit.host_path.empty() ? edit.path : edit.host_path);
    node.set_permissions(edit.permissions.empty() ? "rwm" : edit.permissions);
  }
  for (const auto& edit : allocation.edits.mounts) {
    const auto options = split(edit.options, ',');
    auto& mount = *message.add_mounts();
    mount.set_container_path(edit.path);
    mount.set_host_path(edit.host_path);
    mount.set_read_only(std::ranges::count(options, "ro") > 0);
  }
  for (const auto& id : allocation.cdi_ids) message.add_cdi_devices()->set_name(id);
  return message;
}

// The kubelet replays an allocation for as long as the pod lives, through reboots too.
void require_same_nodes(const std::string& kept, const api::ContainerEdits& current) {
  api::ContainerEdits earlier;
  if (!earlier.ParseFromString(kept)) return;
  const auto paths_in = [](const api::ContainerEdits& edits) {
    std::set<std::string> paths;
    for (const auto& node : edits.devices()) paths.insert(node.host_path());
    return std::vector(paths.begin(), paths.end());
  };
  if (earlier.devices().empty() || current.devices().empty()) return;  // CDI follows the hardware.
  if (paths_in(earlier) == paths_in(current)) return;
  throw Error(
      "the kubelet would give it {}, but its devices are now {}; delete the pod, so that "
      "its devices are allocated anew",
      join(paths_in(earlier)), join(paths_in(current)));
}

class DevicePlugin final : public api::DevicePlugin::Service {
 public:
  DevicePlugin(const DevicePluginParts& parts, std::stop_token stop, std::shared_mutex& calls)
      : parts_(parts), stop_(std::move(stop)), calls_(calls) {}

  grpc::Status GetDevicePluginOptions(grpc::ServerContext* /*context*/,
                                      const api::Empty* /*request*/,
                                      api::Options* options) override {
    set_options(*options);
    return grpc::Status::OK;
  }

  grpc::Status ListAndWatch(grpc::ServerContext* context, const api::Empty* /*request*/,
                            grpc::ServerWriter<api::DeviceList>* stream) override {
    std::optional<std::vector<PluginOffer>> sent;
    auto snapshot = parts_.inventory.snapshot();
    while (!stop_.stop_requested() && !context->IsCancelled()) {
      const auto offers_with = [&](const Holdings& held, const std::vector<Record>& dra_claims) {
        return plugin_offers(*snapshot, parts_.usual_resource, held, dra_claims)[parts_.resource];
      };
      auto offers = offers_with(parts_.allocator.holdings(), parts_.allocator.dra_claims());
      // No event says that the last holder of a device in its earlier form or mode is gone.
      const auto due = after(offers == offers_with({}, {}) ? 10s : 1s);
      if (offers != sent && !stream->Write(to_message(offers))) break;
      sent = std::move(offers);
      snapshot = parts_.inventory.next(snapshot, due, stop_);
    }
    return grpc::Status::OK;
  }

  grpc::Status GetPreferredAllocation(grpc::ServerContext* /*context*/,
                                      const api::PreferenceRequest* request,
                                      api::DeviceSets* response) override {
    return answer("choose", [&] {
      for (const auto& container : request->containers()) {
        const PreferredAllocationRequest wanted{
            {container.available().begin(), container.available().end()},
            {container.required().begin(), container.required().end()},
            static_cast<std::size_t>(std::max(container.size(), 0))};
        auto& chosen = *response->add_containers();
        for (const auto& name : parts_.allocator.prefer(wanted)) chosen.add_ids(name);
      }
    });
  }

  grpc::Status Allocate(grpc::ServerContext* /*context*/, const api::DeviceSets* request,
                        api::AllocateResponse* response) override {
    return answer("allocate", [&] {
      for (const auto& set : request->containers()) {
        *response->add_containers() = to_message(
            parts_.allocator.allocate({set.ids().begin(), set.ids().end()}, Stage::before_prepare));
      }
    });
  }

  grpc::Status PreStartContainer(grpc::ServerContext* context, const api::DeviceSet* set,
                                 api::Empty* /*response*/) override {
    return answer("start a container on", [&] {
      const std::vector<std::string> devices(set->ids().begin(), set->ids().end());
      const auto kept = parts_.allocator.start(parts_.resource, devices, deadline_of(*context));
      if (kept)
        require_same_nodes(*kept,
                           to_message(parts_.allocator.allocate(devices, Stage::after_prepare)));
    });
  }

 private:
  grpc::Status answer(std::string_view action, const std::function<void()>& work) {
    const std::shared_lock in_flight(calls_);
    try {
      work();
      return grpc::Status::OK;
    } catch (const std::exception& error) {
      const auto message =
          printable(fmt::format("cannot {} {}: {}", action, parts_.resource, error.what()), 2000);
      log::warn("{}", message);
      return {grpc::StatusCode::FAILED_PRECONDITION, message};
    }
  }

  const DevicePluginParts& parts_;
  const std::stop_token stop_;
  std::shared_mutex& calls_;
};

std::string socket_prefix(const std::string& resource) {
  return fmt::format("polydra-{:08x}-", static_cast<std::uint32_t>(stable_hash(resource)));
}

}  // namespace

std::map<std::string, std::vector<PluginOffer>> plugin_offers(
    const Snapshot& snapshot, const std::string& usual_resource, const Holdings& held,
    const std::vector<Record>& dra_claims) {
  std::map<std::string, std::vector<PluginOffer>> offers;
  if (!snapshot.offered) return offers;
  std::set<std::string> claimed;
  for (const auto& record : dra_claims) {
    for (const auto& device : record.devices) {
      if (!device.admin) claimed.merge(snapshot.covered_by(device.name));
    }
  }
  const auto unusable = snapshot.with_their_wholes([&](const KnownDevice& known) {
    return known.health.health != Health::healthy || snapshot.cordon_of(known.device) != nullptr ||
           claimed.contains(known.device.name);
  });
  for (const auto& known : snapshot.devices) {
    const auto& device = known.device;
    if (device.secondary || snapshot.is_excluded(device)) continue;
    auto ids = replicas_to_offer(device, false, held);
    if (ids.empty()) ids.insert(device.name);
    for (const auto& id : ids) {
      offers[resource_name_of(device, usual_resource)].push_back(
          {id, !unusable.contains(device.name), numa_node_of(device)});
    }
  }
  return offers;
}

// A new name each time: the kubelet may still be busy with the last socket when this one registers.
DevicePluginServer::DevicePluginServer(DevicePluginParts parts)
    : parts_(std::move(parts)),
      socket_(parts_.directory / fmt::format("{}{:04x}.sock", socket_prefix(parts_.resource),
                                             std::random_device{}() >> 16)),
      service_(std::make_shared<DevicePlugin>(parts_, stop_.get_token(), calls_)) {
  if (!stamp_of(parts_.directory / kubelet_socket)) {
    throw Error(
        "no kubelet listens in {}; if one is running, set kubernetes.device_plugins_dir, which for "
        "most is /var/lib/kubelet/device-plugins whatever their root directory",
        parts_.directory.native());
  }
  for (const auto& name : list_directory(parts_.directory)) {
    if (name.starts_with(socket_prefix(parts_.resource))) remove_file(parts_.directory / name);
  }
  server_.emplace(std::vector{socket_}, std::vector{service_}, parts_.accept_failure);
  own_stamp_ = stamp_of(socket_);
  try {
    register_with_kubelet();
  } catch (...) {
    shut_down();
    throw;
  }
  // Only now, since a starting kubelet may have replaced its predecessor's socket meanwhile. Taking
  // that for another restart would register twice, and the kubelet can then drop both plugins.
  kubelet_stamp_ = stamp_of(parts_.directory / kubelet_socket);
}

DevicePluginServer::~DevicePluginServer() { shut_down(); }

void DevicePluginServer::shut_down() {
  { const std::lock_guard drained(calls_); }
  stop_.request_stop();
  server_.reset();
  ::unlink(socket_.c_str());
}

void DevicePluginServer::register_with_kubelet() const {
  api::RegisterRequest request;
  request.set_version("v1beta1");
  request.set_endpoint(socket_.filename());
  request.set_resource_name(parts_.resource);
  set_options(*request.mutable_options());
  grpc::ClientContext context;
  context.set_deadline(to_grpc_deadline(after(10s)));
  api::Empty response;
  const auto status = api::Registration::Stub(open_channel(parts_.directory / kubelet_socket))
                          .Register(&context, request, &response);
  if (status.ok()) return;
  throw Error("the kubelet in {} has not registered {}: {}", parts_.directory.native(),
              parts_.resource, printable(status.error_message()));
}

bool DevicePluginServer::is_registered() const {
  return own_stamp_ && stamp_of(socket_) == own_stamp_ &&
         stamp_of(parts_.directory / kubelet_socket) == kubelet_stamp_;
}

}  // namespace polydra::core
