// The webhook's certificate, and the authority that exists only to have signed it.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <set>

#include "controller/objects/meta.hpp"

namespace polydra::controller::rank_injection {

/// DNS names and IP addresses.
using HostNames = std::set<std::string>;

struct CertificateTexts {
  std::string authority;
  std::string certificate;
  std::string key;
  bool operator==(const CertificateTexts&) const = default;
};

/// The authority's key is not kept, so that nothing else can ever be signed with it.
CertificateTexts issue_certificate(const HostNames& names, std::time_t now,
                                   std::chrono::seconds lifetime);

class Certificate {
 public:
  /// Nothing unless the three are PEM and belong together.
  static std::optional<Certificate> parse(const CertificateTexts& texts);

  /// In the form that certificates_in gives.
  [[nodiscard]] const std::string& authority() const { return authority_; }
  [[nodiscard]] bool covers(const HostNames& names) const;
  [[nodiscard]] std::time_t expiry() const { return expiry_; }
  [[nodiscard]] std::chrono::seconds lifetime() const;
  /// After two thirds of its lifetime.
  [[nodiscard]] std::time_t renewal() const;

  [[nodiscard]] bool present_on(SSL* connection) const;

 private:
  std::string authority_;
  std::shared_ptr<X509> certificate_;
  std::shared_ptr<EVP_PKEY> key_;
  std::time_t issued_ = 0;
  std::time_t expiry_ = 0;
};

/// Each as PEM, up to the first that is damaged.
std::vector<std::string> certificates_in(const std::string& bundle);

}  // namespace polydra::controller::rank_injection
