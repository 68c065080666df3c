#include "core/frontends/kubelet/pod_resources.hpp"

#include <grpcpp/channel.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/frontends/kubelet/grpc.hpp"
#include "pod_resources.grpc.pb.h"

namespace polydra::core {
namespace {

void add_assignments(std::vector<Assignment>& all, const ::v1::PodList::Pod& pod,
                     const ::v1::PodList::Container& container) {
  for (const auto& resource : container.devices()) {
    for (const auto& id : resource.device_ids()) {
      all.push_back({resource.resource_name(), id, pod.namespace_(), pod.name(), container.name()});
    }
  }
  for (const auto& claim : container.claims()) {
    for (const auto& device : claim.devices()) {
      all.push_back({device.driver_name(), device.device_name(), pod.namespace_(), pod.name(),
                     container.name(), claim.claim_name()});
    }
  }
}

}  // namespace

PodListing PodLister::list(TimePoint deadline) {
  const auto stamp = stamp_of(socket_);
  if (!stamp) throw SystemError("ask the kubelet at", socket_.native());
  if (std::exchange(connected_to_, stamp) != stamp) channel_ = open_channel(socket_);
  grpc::ClientContext context;
  context.set_deadline(to_grpc_deadline(deadline));
  ::v1::PodList list;
  const auto status = ::v1::PodResourcesLister::Stub(channel_).List(&context, {}, &list);
  if (!status.ok()) {
    connected_to_.reset();
    throw Error("cannot ask the kubelet at {}: {}", socket_.native(),
                printable(status.error_message()));
  }
  PodListing listing;
  auto& all = listing.assignments;
  for (const auto& pod : list.pods()) {
    listing.pods[pod.namespace_()].insert(pod.name());
    for (const auto& container : pod.containers()) add_assignments(all, pod, container);
  }
  // The kubelet's order differs from one answer to the next.
  std::sort(all.begin(), all.end());
  return listing;
}

}  // namespace polydra::core
