#pragma once

#include "controller/wiring/certificate.hpp"
#include "core/http/page_server.hpp"

namespace polydra::controller::wiring {

/// Answers POST at some paths over TLS, with a bound on each connection's bytes and time.
class TlsServer {
 public:
  /// Asked at each handshake, which fails while there is none.
  using CertificateSource = std::function<std::optional<Certificate>()>;
  using Handler = std::function<core::Page(const std::string& body)>;
  /// By path.
  using Handlers = std::map<std::string, Handler>;

  TlsServer(const core::Endpoint& endpoint, CertificateSource certificate,
            const Handlers& handlers);
  /// Finishes the requests that have begun.
  ~TlsServer();

 private:
  CertificateSource certificate_;
  std::unique_ptr<httplib::Server> server_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace polydra::controller::wiring
