// An NVML for tests. Its answers come from nvml.json, in the nearest directory above the library
// that has one. tests/support/harness/nvidia_host.py writes that file, and says what it holds.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "nvidia/nvml/api.hpp"

namespace test_nvml {

using namespace polydra::nvidia::nvml;
using Json = nlohmann::json;

/// Thrown for a call's result. A missing member of the data means not_supported.
struct Refusal {
  Result result;
};

/// What any kind of handle stands for. It is valid only in the session that gave it out.
struct Target {
  int gpu = -1;
  int gpu_instance = -1;
  int compute_instance = -1;
};

void* handle_for(Target target);

struct Call {
  Json& machine;
  Target target;
  /// Has the data stored when the call returns, and adds a line to its list of changes.
  std::function<void(const std::string&)> changed;

  [[nodiscard]] Json& gpu() const { return machine.at("gpus").at(target.gpu); }
  /// The GPU's own value, or else the machine's.
  [[nodiscard]] const Json& fact(const char* name) const;
  [[nodiscard]] Json& gpu_instance() const;
  [[nodiscard]] Json& compute_instance() const;
};

/// Runs one call, unless the data has it fail. `handle` is null for a call about no GPU.
Result answer(const char* function, const void* handle, const std::function<void(Call&)>& body);

/// Whether this process has registered for a GPU's events, as a monitor does.
bool is_monitoring(int gpu);
Target target_of(const void* handle);

}  // namespace test_nvml

#define NVML_CALL(name, handle, parameters, ...)                                                \
  extern "C" test_nvml::Result name parameters {                                                \
    return test_nvml::answer(#name,                                                             \
                             handle, [&]([[maybe_unused]] test_nvml::Call & call) __VA_ARGS__); \
  }
