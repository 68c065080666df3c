// Infers from its CEL selectors which driver a device request is for, without a device to try.
#pragma once

#include "controller/cel/value.hpp"
#include "controller/objects/meta.hpp"

namespace polydra::controller::cel {

/// The expressions in the `selectors` of a DeviceClass's spec or of a request.
std::vector<std::string> expressions_of(const Json& holder);

/// Tells which of one pod's requests are for the devices of a driver.
class DriverMatcher {
 public:
  /// `resource` is the extended resource that stands for those devices, or empty.
  DriverMatcher(std::string driver, std::string resource)
      : driver_(std::move(driver)), resource_(std::move(resource)) {}

  /// True if the request's class has the driver's name or its resource, or if the selectors of both
  /// can match a device of the driver, and cannot match one of a driver that they do not name. The
  /// values of attributes are taken to be unknown. `class_spec` is null if there is no such class.
  /// Throws once the pod's selectors have cost too much in all.
  bool matches(const Json& request, const Json& class_spec);

 private:
  bool selects(const std::vector<std::string>& expressions);

  std::string driver_;
  std::string resource_;
  /// By request, since many containers may share a claim.
  std::map<std::string, bool> verdicts_;
  Budget budget_{1'000'000};
};

/// Whether one of the expressions asks for a string that starts so, rather than ruling it out.
bool asks_for_value(const std::vector<std::string>& expressions, const std::string& start);

}  // namespace polydra::controller::cel
