#pragma once

#include <polydra/host.hpp>

#include "common/heartbeats.hpp"
#include "furiosa/machine.hpp"

namespace polydra::furiosa {

/// Finds the cards and judges their health, with what it remembers of earlier looks.
class Surveyor {
 public:
  explicit Surveyor(Host host);

  Machine survey();

 private:
  Host host_;
  common::Roster roster_;
  common::Heartbeats heartbeats_;
};

}  // namespace polydra::furiosa
