#pragma once

#include <polydra/host.hpp>
#include <set>
#include <string_view>

#include "tpu/rules/machine.hpp"
#include "tpu/settings.hpp"

namespace polydra::tpu {

/// Sets the kernel parameters that the machine's chips call for. Not thread-safe.
class Tuning {
 public:
  Tuning(Host host, const Settings& settings) : host_(host), settings_(settings) {}

  /// Tries each parameter once, when it first exists, so an operator's later change stays.
  void apply(const Machine& machine);

 private:
  struct Parameter {
    std::string_view path, value;
  };

  void set(const Parameter& parameter, std::string_view setting);

  Host host_;
  const Settings& settings_;
  std::set<std::string_view> tried_;
};

}  // namespace polydra::tpu
