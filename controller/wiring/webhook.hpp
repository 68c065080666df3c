#pragma once

#include "controller/wiring/admission.hpp"
#include "controller/wiring/certificate_keeper.hpp"
#include "controller/wiring/tls_server.hpp"

namespace polydra::controller::wiring {

/// Served by every replica, leading or not. It remembers nothing of any pod.
class Webhook {
 public:
  /// With connections of its own, so that a burst of pods cannot hold up the leader's Lease.
  Webhook(core::ClusterAccess access, core::ApiClient::Tally tally, Metrics& metrics,
          const WiringSettings& settings, const std::string& own_namespace);

  /// Empty once it can serve.
  [[nodiscard]] std::string problem() const { return keeper_.problem(); }

 private:
  core::Page answer(const std::string& body);
  Json decide(const Review& review);
  Lookup cluster_lookup(const std::string& namespace_name);

  const Profiles profiles_;
  Metrics& metrics_;
  core::ApiClient client_;
  Api api_;
  CertificateKeeper keeper_;
  TlsServer server_;
};

}  // namespace polydra::controller::wiring
