#pragma once

#include "controller/cli/config.hpp"
#include "controller/rank_injection/certificate_rotator.hpp"
#include "controller/rank_injection/injector.hpp"
#include "controller/tpu_limits/converter.hpp"
#include "core/http/server.hpp"

namespace polydra::controller {

/// The admission webhooks that are enabled, on one port. Every replica serves them, leader or not.
class Webhooks {
 public:
  /// With connections of its own, so that a burst of pods cannot hold up the leader's Lease.
  Webhooks(const Config& config, core::ApiClient::RequestObserver observer, Caches& caches,
           Metrics& metrics);

  /// Empty once it can serve.
  [[nodiscard]] std::string problem() const { return keeper_.problem(); }

 private:
  core::Routes routes();

  Metrics& metrics_;
  core::ApiClient client_;
  Api api_;
  std::unique_ptr<rank_injection::Injector> injector_;
  std::unique_ptr<tpu_limits::Converter> converter_;
  rank_injection::CertificateRotator keeper_;
  core::HttpServer server_;
};

}  // namespace polydra::controller
