#pragma once

#include <memory>

#include "core/base/clock.hpp"
#include "core/base/files.hpp"
#include "core/model/claim.hpp"

namespace grpc {
class Channel;
}

namespace polydra::core {

/// Asks the kubelet which container has which device, of every driver and plugin. It is not
/// thread-safe.
class PodLister {
 public:
  explicit PodLister(const fs::path& kubelet_dir)
      : socket_(kubelet_dir / "pod-resources/kubelet.sock") {}

  /// Throws if the kubelet does not say.
  PodListing list(TimePoint deadline);

 private:
  const fs::path socket_;
  /// Kept while it works, since connecting takes twice as long as asking.
  std::shared_ptr<grpc::Channel> channel_;
  std::optional<FileStamp> connected_to_;
};

}  // namespace polydra::core
