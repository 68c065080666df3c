#pragma once

#include "core/model/claim_devices.hpp"

namespace polydra::core {

struct CdiDevice {
  std::string name;
  Edits edits{};
};

enum class NodeAccess { runtimes_choice, any_user };

/// A spec's JSON, declaring the lowest CDI version that fits. Throws at an edit that a runtime
/// would refuse, since it would then ignore the whole file and say little.
std::string render_spec(const std::string& kind, const std::vector<CdiDevice>& devices,
                        NodeAccess access = NodeAccess::runtimes_choice);

/// Throws as render_spec would.
void require_valid(const ClaimEdits& edits);

/// The names of the devices in a spec's JSON. Throws if it is not JSON.
std::vector<std::string> device_names_in(std::string_view spec);

/// Both sets of edits; `later` wins where they set the same variable.
Edits combined(Edits earlier, const Edits& later);

/// All that one container needs for all of the claim's devices, with each node and mount once.
Edits flattened(const ClaimEdits& edits);

}  // namespace polydra::core
