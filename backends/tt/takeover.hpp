// The claims that Tenstorrent's own driver prepared. Its checkpoint is only ever read.
#pragma once

#include <set>

#include "tt/machine.hpp"

namespace polydra::tt {

struct OldDevice {
  std::string name;
  std::string request;
  bool admin = false;
  std::set<int> nodes;  ///< The N of each /dev/tenstorrent/N.
  std::vector<std::string> cdi_ids;
};

using OldClaims = std::map<std::string, std::vector<OldDevice>>;  ///< By claim UID.

/// Returns no claims if there is no checkpoint. Throws std::runtime_error if it is corrupt.
OldClaims read_old_claims(const Host& host);

/// That driver names a chip after its chip id, and the scheduler knows a held chip by that name.
/// So such a chip must get the same name here. This returns the number to name each chip after, by
/// the number of its node; a chip that it leaves out is named after its node.
std::map<int, int> inherited_numbers(const OldClaims& claims);

void adopt_claims(const OldClaims& claims, const Machine& machine, AdoptionSink out);

}  // namespace polydra::tt
