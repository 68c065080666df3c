// Unary gRPC calls without TLS, made with libcurl, since gRPC's own library would cost several
// times the memory of the rest of the backend.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace polydra::tpu {

struct GrpcCall {
  std::string url;  ///< "http://HOST:PORT/package.Service/Method"
  std::string request;
};

struct GrpcAnswer {
  std::string message{};
  std::string failure{};  ///< Empty if the call succeeded.
};

/// Makes all the calls at once, and returns within `patience` whatever the servers do. Answers
/// are in the calls' order. Throws std::runtime_error only if libcurl cannot be used.
std::vector<GrpcAnswer> call_all(const std::vector<GrpcCall>& calls,
                                 std::chrono::milliseconds patience);

}  // namespace polydra::tpu
