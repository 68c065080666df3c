#pragma once

#include <mutex>

#include "core/base/files.hpp"
#include "core/base/guarded.hpp"
#include "core/devices/publish/publisher.hpp"
#include "core/frontends/dra/services.hpp"
#include "core/frontends/dra/socket_slot.hpp"
#include "core/frontends/frontend.hpp"
#include "core/frontends/kubelet/grpc.hpp"

namespace polydra::core {

/// Whether the kubelet that is running now has registered a driver. It is thread-safe.
///
/// A kubelet that starts knows no driver and does not say so. But it makes its pod-resources socket
/// anew before it deletes the node's ResourceSlices, so that socket's age tells one run from the
/// next.
class KubeletRegistration {
 public:
  explicit KubeletRegistration(const fs::path& kubelet_dir)
      : socket_(kubelet_dir / "pod-resources/kubelet.sock") {}

  void set(bool registered) {
    const std::lock_guard lock(mutex_);
    registered_ = registered;
    kubelet_started_ = start_time();
  }

  [[nodiscard]] bool is_current() const {
    const std::lock_guard lock(mutex_);
    return registered_ && (!kubelet_started_ || kubelet_started_ == start_time());
  }

 private:
  [[nodiscard]] std::optional<fs::file_time_type> start_time() const {
    std::error_code absent;
    const auto time = fs::last_write_time(socket_, absent);
    return absent ? std::nullopt : std::optional(time);
  }

  const fs::path socket_;
  mutable std::mutex mutex_;
  bool registered_ = false;
  /// Nothing if the socket could not be seen, and so tells nothing.
  std::optional<fs::file_time_type> kubelet_started_;
};

/// Serves one driver to the kubelet for as long as it exists. Its destructor waits for calls in
/// flight.
class PluginServer {
 public:
  PluginServer(const KubernetesConfig& config, const PluginParts& parts,
               AcceptFailure& accept_failure);
  ~PluginServer();

  [[nodiscard]] const SocketSlot& sockets() const { return sockets_; }

 private:
  SocketSlot sockets_;
  std::stop_source stop_;
  std::shared_mutex calls_;
  std::vector<std::shared_ptr<grpc::Service>> services_;
  GrpcServer server_;
};

/// Publishes ResourceSlices, and prepares the claims that the kubelet brings.
class DraFrontend final : public Frontend {
 public:
  explicit DraFrontend(const FrontendParts& parts);

  bool keep_open(bool needed) override;
  [[nodiscard]] bool is_open() const override { return server_.has_value(); }
  void set_role(Role role) override { publisher_.set_role(role); }
  void devices_changed() override { publisher_.wake(); }
  std::vector<std::string> problems() override;
  std::optional<fs::path> rival_socket() override { return rival_socket_.get(); }
  void stop_offering() override { publisher_.stop(); }
  void close() override { server_.reset(); }

 private:
  void start_server();
  void remove_dead_sockets();
  void on_registration(const std::optional<std::string>& refusal);

  const DriverContext& context_;
  Claims& claims_;
  Guarded<std::optional<std::string>> problem_{"it is not serving the kubelet yet"};
  Guarded<std::optional<fs::path>> rival_socket_;
  KubeletRegistration registration_;
  Publisher publisher_;
  AcceptFailure accept_failure_;
  bool has_swept_ = false;
  std::optional<PluginServer> server_;
};

}  // namespace polydra::core
