// What the gRPC servers and clients on Unix sockets share.
#pragma once

#include <memory>

#include "core/base/clock.hpp"
#include "core/base/files.hpp"

namespace grpc {
class Channel;
class ServerContext;
}  // namespace grpc

namespace polydra::core {

/// Before any other use of gRPC.
void start_grpc();

std::shared_ptr<grpc::Channel> open_channel(const fs::path& socket);

TimePoint deadline_of(const grpc::ServerContext& context);
std::chrono::system_clock::time_point to_grpc_deadline(TimePoint deadline);

}  // namespace polydra::core
