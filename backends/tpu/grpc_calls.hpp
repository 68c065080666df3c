// Unary gRPC calls without TLS, made with libcurl, since gRPC's own library would cost several
// times the memory of the rest of the backend.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace polydra::tpu {

struct GrpcCall {
  std::string address;  ///< An IP address.
  std::string request;
};

struct GrpcAnswer {
  std::string message{};
  std::string failure{};  ///< Empty if the call succeeded.
};

/// Calls "/package.Service/Method" everywhere at once, and returns within `timeout` whatever the
/// servers do. Answers are in the calls' order. Throws std::runtime_error only if libcurl cannot be
/// used.
std::vector<GrpcAnswer> call_all(const std::vector<GrpcCall>& calls, const std::string& port,
                                 const std::string& method, std::chrono::milliseconds timeout);

}  // namespace polydra::tpu
