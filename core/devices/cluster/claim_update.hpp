// The API server re-encodes the JSON inside a claim whenever it applies a patch, and then compares
// bytes. Parameters that were stored with spaces thus count as a change to the immutable
// allocation, and so may another driver's data. Only an update in protobuf keeps those bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace polydra::core {

inline constexpr const char* protobuf_media_type = "application/vnd.kubernetes.protobuf";

/// The claim, given and returned in protobuf, with the patch's resourceVersion and its entries for
/// this driver and pool. `patch` comes from claim_status_patch. Nothing if `claim` is not protobuf.
std::optional<std::string> claim_status_update(std::string_view claim, std::string_view patch,
                                               const std::string& driver, const std::string& pool);

}  // namespace polydra::core
