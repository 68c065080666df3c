// A claim may carry configs for any driver, so one whose opaque.driver is mistyped is no error.
#pragma once

#include "core/model/claim.hpp"
#include "core/model/state/saved_backend.hpp"

namespace polydra::core {

/// The configs that cover one of the driver's devices, and name no driver that the claim uses.
std::vector<const OpaqueConfig*> unread_configs(const Claim& claim, const std::string& driver);

/// Whether someone who wrote `name` probably meant the driver: it is the backend's name or
/// resource, a part of the driver's name, a DeviceClass below that name, or a slip of two letters
/// at most.
bool is_mistaken_for(const std::string& name, const std::string& driver,
                     const SavedBackend& backend);

}  // namespace polydra::core
