// The checkpoint.json of Google's driver, kubernetes-sigs/dra-driver-google-tpu.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace polydra::tpu {

struct OldCdiId {
  std::string id;
  std::string spec_file;
  bool shared = false;
};

struct OldDevice {
  std::string name;
  std::string request;
  std::vector<OldCdiId> cdi_ids;
};

using OldClaims = std::map<std::string, std::vector<OldDevice>>;  ///< By claim UID.

/// Throws std::runtime_error, saying what is wrong, if it is corrupt.
OldClaims parse_checkpoint(std::string_view text);

/// What a checkpoint's checksum must be, given its text with 0 in the checksum's place.
std::uint32_t checkpoint_checksum(std::string_view text);

/// Whether the ABI allows it as a holder, which also makes it safe as a file name.
bool is_holder_id(std::string_view text);

}  // namespace polydra::tpu
