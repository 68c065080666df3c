// Claims are asked for in protobuf, since a pod waits while one is read.
#pragma once

#include "core/model/claim.hpp"

namespace polydra::core {

/// For an Accept header.
inline constexpr const char* protobuf_or_json =
    "application/vnd.kubernetes.protobuf, application/json";

bool is_protobuf(std::string_view body);

/// Throws unless it is a ResourceClaim.
Claim claim_from_protobuf(std::string_view body);

/// A Status, which comes in the encoding that was asked for.
struct Refusal {
  std::string message{};
  std::string object_name{};
  /// Each is a reason and a field.
  std::vector<std::pair<std::string, std::string>> causes{};
};

/// Empty unless it is a Status.
Refusal refusal_from_protobuf(std::string_view body);

}  // namespace polydra::core
