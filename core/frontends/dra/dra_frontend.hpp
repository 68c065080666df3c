#pragma once

#include "core/base/guarded.hpp"
#include "core/devices/publish/publisher.hpp"
#include "core/frontends/dra/plugin_server.hpp"
#include "core/frontends/dra/registration.hpp"
#include "core/frontends/frontend.hpp"

namespace polydra::core {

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
  void on_registration(const std::optional<std::string>& refusal);

  const DriverContext& context_;
  Claims& claims_;
  Guarded<std::optional<std::string>> problem_{"it is not serving the kubelet yet"};
  Guarded<std::optional<fs::path>> rival_socket_;
  KubeletRegistration registration_;
  Publisher publisher_;
  AcceptFailure accept_failure_;
  std::optional<PluginServer> server_;
};

}  // namespace polydra::core
