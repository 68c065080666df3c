// As much of gRPC's framing and protobuf's encoding as one small call needs. What is read may be
// hostile: anything malformed is thrown as std::runtime_error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::tpu {

/// A request's body.
std::string grpc_frame(std::string_view message);

/// The one message of a call that succeeded. `headers` are lines, and include the trailers.
std::string grpc_message(std::string_view headers, std::string_view body);

struct Field {
  enum class Type { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };
  std::uint64_t number = 0;
  Type type = Type::varint;
  std::uint64_t bits = 0;    ///< Of any type but bytes.
  std::string_view bytes{};  ///< Points into the message.
};

std::vector<Field> fields_of(std::string_view message);

/// A message that has just this field.
std::string bytes_field(std::uint64_t number, std::string_view bytes);

}  // namespace polydra::tpu
