// tt-metal knows a p300 only whole, and refuses one of its chips unless it is given a mesh graph
// descriptor for it.
#pragma once

#include <polydra/claim.hpp>
#include <polydra/common/state_file.hpp>

#include "tt/machine.hpp"

namespace polydra::tt {

/// The descriptor of a single Blackhole chip, as a file in the state directory. Not thread-safe.
class MeshDescriptor {
 public:
  explicit MeshDescriptor(Host host);

  /// Stores the file if the machine has a p300, and notes in the machine where it is.
  void provide(Machine& machine);

 private:
  std::filesystem::path path_;
  common::StateFile file_;
  bool read_only_;
  bool shared_ = false;
};

/// Adds the descriptor to the edits of a request, if that is for half a p300.
void add_mesh_descriptor(const Claim& claim, const std::vector<const ClaimedDevice*>& request,
                         const Machine& machine, EditSink out);

}  // namespace polydra::tt
