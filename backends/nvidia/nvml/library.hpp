#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "nvidia/nvml/api.hpp"

namespace polydra::nvidia::nvml {

/// A loaded libnvidia-ml.so.1. It is never unloaded, so another version takes a new process.
class Library {
 public:
  /// Throws if the file cannot be loaded, or another user could have replaced it.
  explicit Library(const std::filesystem::path& file);

  template <class... Parameters>
  Result call(Function<Parameters...> function,
              std::type_identity_t<Parameters>... arguments) const {
    const auto address = reinterpret_cast<Result (*)(Parameters...)>(find(function.symbol));
    return address != nullptr ? address(arguments...) : Result::function_not_found;
  }

  /// Throws "cannot ACTION: ..." unless the call succeeds.
  template <class... Parameters>
  void require(const std::string& action, Function<Parameters...> function,
               std::type_identity_t<Parameters>... arguments) const {
    const auto result = call(function, arguments...);
    if (result != Result::success)
      throw std::runtime_error("cannot " + action + ": " + explain(result));
  }

  /// NVML's own words, and the fix where one is known.
  [[nodiscard]] std::string explain(Result result) const;

 private:
  [[nodiscard]] void* find(const char* symbol) const;

  void* handle_ = nullptr;
};

/// Optional questions to one GPU, and what their failures say about it.
class Query {
 public:
  Query(const Library& library, Device device) : library_(library), device_(device) {}

  template <class... Parameters>
  bool call(Function<Device, Parameters...> function,
            std::type_identity_t<Parameters>... arguments) {
    // A lost GPU may take seconds over each refusal.
    return !is_lost_ && note(library_.call(function, device_, arguments...));
  }

  template <class Value>
  std::optional<Value> get(Function<Device, Value*> function) {
    Value value{};
    return call(function, &value) ? std::optional(value) : std::nullopt;
  }

  template <class Value>
  std::optional<Value> get(Function<Device, U32, Value*> function, U32 which) {
    Value value{};
    return call(function, which, &value) ? std::optional(value) : std::nullopt;
  }

  /// Empty if it is not known.
  std::string text(Function<Device, char*, U32> function);
  std::optional<double> field(Field field, U32 scope = 0);

  /// Takes the result of a call about this GPU, and returns whether it has succeeded.
  bool note(Result result);

  [[nodiscard]] const Library& library() const { return library_; }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] bool is_lost() const { return is_lost_; }
  [[nodiscard]] bool needs_reset() const { return needs_reset_; }
  /// The latest failure that says more than that the GPU or its driver lacks a feature.
  [[nodiscard]] std::optional<Result> failure() const { return failure_; }

 private:
  const Library& library_;
  Device device_;
  bool is_lost_ = false;
  bool needs_reset_ = false;
  std::optional<Result> failure_;
};

/// "0000:1a:00.0"
std::string pci_address(const PciInfo& info);

}  // namespace polydra::nvidia::nvml
