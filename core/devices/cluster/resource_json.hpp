// The objects of resource.k8s.io, between their JSON and the model.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/model/claim.hpp"
#include "core/model/slice.hpp"

namespace polydra::core {

struct SliceOwner {
  std::string driver;
  std::string node_name;
  std::string node_uid{};
};

/// These two take any served version, and any JSON: what is missing or ill-typed is left empty.
Claim claim_from_json(const nlohmann::json& object);
Slice slice_from_json(const nlohmann::json& object);

/// Nothing unless they are an object.
std::optional<std::map<std::string, GivenValue>> parameters_from_json(const nlohmann::json& object);
/// A consumed capacity as backends are given it: a plain number where it is one.
std::string share_amount(const std::string& quantity);

nlohmann::json attribute_json(const Attribute& attribute);
/// As an item of spec.devices in version v1.
std::string device_to_json(const SliceDevice& device);
std::string slice_to_json(const Slice& slice, const SliceOwner& owner, const std::string& version);

}  // namespace polydra::core
