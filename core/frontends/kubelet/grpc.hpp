// gRPC on Unix sockets, as a server for the kubelet and as its client.
#pragma once

#include <memory>

#include "core/base/acceptor.hpp"
#include "core/base/clock.hpp"
#include "core/base/files.hpp"
#include "core/base/guarded.hpp"

namespace grpc {
class Channel;
class Server;
class ServerContext;
class Service;
}  // namespace grpc

namespace polydra::core {

/// Before any other use of gRPC.
void start_grpc();

std::shared_ptr<grpc::Channel> open_channel(const fs::path& socket);

TimePoint deadline_of(const grpc::ServerContext& context);
std::chrono::system_clock::time_point to_grpc_deadline(TimePoint deadline);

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
