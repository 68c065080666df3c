// What a pod asks for, through claims and through limits, in the scheduler's terms.
#pragma once

#include "controller/kubectl/why/facts.hpp"
#include "core/kube/pod_devices.hpp"

namespace polydra::controller::kubectl::why {

/// A claim of the pod, as far as it exists and may be read.
struct ClaimView {
  core::PodClaim entry;
  // Each is null unless the object exists and may be read.
  const Json* claim = nullptr;
  const Json* claim_template = nullptr;

  /// The `devices` of the claim's spec, or else of the template's. It may be a JSON null.
  [[nodiscard]] const Json& devices() const;
  /// A JSON null unless the claim is allocated.
  [[nodiscard]] const Json& allocation() const;
  /// The object that a fix must change, such as "the ResourceClaimTemplate two-chips".
  [[nodiscard]] std::string origin() const;
};

/// The claim that the scheduler has made from the pod's limits is among them.
std::vector<ClaimView> claims_of(const Json& pod, const Facts& facts);

/// A request, or one alternative of it.
struct Ask {
  /// "request" or "request/subrequest"
  std::string name{};
  std::string class_name{};
  /// The class's come first.
  std::vector<cel::Selector> selectors{};
  std::size_t class_selectors = 0;
  std::size_t count = 1;
  /// allocationMode: All
  bool all = false;
  bool admin = false;
  std::vector<DeviceToleration> tolerations{};
  Amounts capacity{};
};

struct Request {
  /// The pod's name for the claim; empty for a limit.
  std::string claim{};
  /// As ClaimView::origin, or such as "the limit google.com/tpu".
  std::string origin{};
  /// The extended resource of a limit. A node's device plugin serves it if there is one.
  std::string resource{};
  std::vector<Ask> alternatives{};
};

struct Constraint {
  std::string claim{};
  /// Empty for all of the claim's.
  std::vector<std::string> requests{};
  std::string attribute{};
  /// distinctAttribute, as opposed to matchAttribute.
  bool distinct = false;

  [[nodiscard]] bool covers(const Request& request, const Ask& ask) const;
};

/// A claim that has its devices already, and so decides where the pod can run.
struct Pin {
  std::string claim{};
  NodeSelection nodes{};
  std::vector<fleet::Allocation> devices{};
};

struct Demand {
  /// Of claims without devices, and of the limits that a class serves.
  std::vector<Request> requests{};
  std::vector<Constraint> constraints{};
  std::vector<Pin> pins{};
  fleet::Counts limits{};
  /// Some claim cannot be read, so the pod may ask for more.
  bool is_partial = false;

  [[nodiscard]] bool empty() const {
    return requests.empty() && pins.empty() && limits.empty() && !is_partial;
  }
};

Demand demand_of(const Json& pod, const Facts& facts);

/// The name of the class that serves the extended resource; empty if none is known to.
std::string class_serving(const std::string& resource, const Facts& facts);

/// Such as "2 devices of the class tpu.google.com, or else 1 device of the class ...".
std::string request_text(const Request& request);
/// Such as "the same tpu.google.com/pair".
std::string constraint_text(const Constraint& constraint);
/// All that has yet to be allocated; empty if nothing has.
std::string demand_text(const Demand& demand);

/// Those of the candidates whose devices the request, as it is in a claim, can be for. Empty if
/// that cannot be told.
std::vector<std::string> drivers_for(const Json& request, const std::set<std::string>& candidates,
                                     const Facts& facts);

}  // namespace polydra::controller::kubectl::why
