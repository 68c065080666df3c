#pragma once

#include "controller/rank_injection/certificate.hpp"
#include "controller/rank_injection/settings.hpp"
#include "controller/runtime/api.hpp"
#include "controller/runtime/metrics.hpp"
#include "core/base/guarded.hpp"
#include "core/base/worker.hpp"

namespace polydra::controller::rank_injection {

/// What is read of the MutatingWebhookConfiguration.
struct Registration {
  Meta meta;
  /// Those by which the API server calls us.
  HostNames names{};
  /// The caBundle of each webhook, by its name.
  std::map<std::string, std::vector<std::string>> trusted{};
};

/// Keeps a certificate in the Secret and its authority in the caBundle, and serves one only after
/// the API server has had time to trust it. Every replica does so: each write is conditional on
/// what was read, and the loser of a race takes the winner's certificate.
class CertificateRotator {
 public:
  CertificateRotator(core::ApiClient& client, Metrics& metrics, const WiringSettings& settings,
                     const std::string& own_namespace);
  ~CertificateRotator() { worker_.stop(); }

  /// Any thread may call this.
  [[nodiscard]] std::optional<Certificate> serving() const { return serving_.get(); }
  /// Empty while it has a certificate to serve.
  [[nodiscard]] std::string problem() const;

 private:
  TimePoint step(const std::stop_token& stop);
  TimePoint keep(Api& api);
  Certificate stored_certificate(Api& api, const Registration& registration);
  void store(Api& api, const CertificateTexts& texts, const std::optional<Json>& secret,
             const Meta& owner);
  std::jthread watch(const Resource& resource, const ObjectName& name);

  core::ApiClient& client_;
  Metrics& metrics_;
  const std::string configuration_;
  const ObjectName secret_;
  const std::chrono::seconds lifetime_;

  core::Guarded<std::optional<Certificate>> serving_;
  core::Guarded<std::string> last_error_;
  /// The stored certificate's authority, and since when the caBundle has had it.
  std::string trusted_;
  TimePoint trusted_since_{};

  core::Worker worker_;
  std::vector<std::jthread> watches_;
};

}  // namespace polydra::controller::rank_injection
