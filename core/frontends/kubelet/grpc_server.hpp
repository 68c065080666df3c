#pragma once

#include <memory>

#include "core/base/acceptor.hpp"
#include "core/base/files.hpp"
#include "core/base/guarded.hpp"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace polydra::core {

/// Why the kubelet's connections cannot be accepted, while they cannot.
using AcceptFailure = Guarded<std::optional<std::string>>;

/// Serves gRPC on Unix sockets for as long as it exists, and leaves their files behind.
/// It accepts connections itself, because gRPC's listener never recovers from a failed accept.
class GrpcServer {
 public:
  /// Replaces what is at the paths. Throws if it cannot listen.
  GrpcServer(const std::vector<fs::path>& sockets,
             const std::vector<std::shared_ptr<grpc::Service>>& services, AcceptFailure& failure);
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;
  ~GrpcServer();

 private:
  void serve(Fd connection);

  AcceptFailure& failure_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<Acceptor> acceptor_;
};

}  // namespace polydra::core
