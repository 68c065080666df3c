// gRPC over Unix sockets, as a server and as a client.
#pragma once

#include <memory>

#include "core/util/clock.hpp"
#include "core/util/files.hpp"

namespace grpc {
class Channel;
class Server;
class ServerContext;
class Service;
}  // namespace grpc

namespace polydra::core {

/// Null if it cannot listen. gRPC unlinks the paths at the server's end, whoever has them by then.
std::unique_ptr<grpc::Server> start_server(
    const std::vector<fs::path>& sockets,
    const std::vector<std::shared_ptr<grpc::Service>>& services);

std::shared_ptr<grpc::Channel> open_channel(const fs::path& socket);

TimePoint deadline_of(const grpc::ServerContext& context);
std::chrono::system_clock::time_point to_grpc_deadline(TimePoint deadline);

}  // namespace polydra::core
