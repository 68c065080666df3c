// What a scan has found, as plain values. Whatever NVML has not told is empty.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace polydra::nvidia {

inline constexpr std::int64_t mib = std::int64_t{1} << 20;

/// A run of a GPU's memory slices.
struct Placement {
  std::uint32_t start = 0;
  std::uint32_t size = 0;

  [[nodiscard]] bool overlaps(Placement other) const {
    return start < other.start + other.size && other.start < start + size;
  }
  bool operator==(const Placement&) const = default;
};

/// A size of GPU instance.
struct MigProfile {
  std::uint32_t id = 0;
  std::string name{};  ///< "1g.10gb+me"
  std::int64_t slices = 0;
  std::int64_t memory = 0;
  std::int64_t multiprocessors = 0;
  std::int64_t copy_engines = 0;
  std::int64_t decoders = 0;
  std::int64_t encoders = 0;
  std::int64_t jpeg_engines = 0;
  std::int64_t ofa_engines = 0;
  std::vector<Placement> placements{};
  bool operator==(const MigProfile&) const = default;
};

/// The vendor's names for a kind of engine.
struct Engine {
  std::int64_t MigProfile::*count;
  const char* capacity;
  const char* counter;
  const char* label;
};

inline constexpr std::array<Engine, 5> engines{
    {{&MigProfile::copy_engines, "copyEngines", "copy-engines", "engines.copy"},
     {&MigProfile::decoders, "decoders", "decoders", "engines.decoder"},
     {&MigProfile::encoders, "encoders", "encoders", "engines.encoder"},
     {&MigProfile::jpeg_engines, "jpegEngines", "jpeg-engines", "engines.jpeg"},
     {&MigProfile::ofa_engines, "ofaEngines", "ofa-engines", "engines.ofa"}}};

/// What CUDA sees as a device, in a GPU instance.
struct ComputeInstance {
  std::uint32_t id = 0;
  std::uint32_t index = 0;  ///< Among its GPU's, as nvidia-smi lists them.
  std::string uuid{};
  std::int64_t slices = 0;
  std::int64_t multiprocessors = 0;
  bool operator==(const ComputeInstance&) const = default;
};

struct GpuInstance {
  std::uint32_t id = 0;
  std::uint32_t profile = 0;
  Placement placement{};
  std::vector<ComputeInstance> computes{};
  /// This backend has made it for a claim.
  bool is_own = false;
  bool operator==(const GpuInstance&) const = default;
};

/// A GPU's place in an NVLink fabric.
struct Fabric {
  enum class State : std::uint8_t { unsupported, not_started, in_progress, complete };
  enum class Summary : std::uint8_t { unsupported, healthy, unhealthy, limited };

  State state = State::unsupported;
  std::int32_t error = 0;
  Summary summary = Summary::unsupported;
  std::string clique{};  ///< "CLUSTER-UUID.ID"
  bool operator==(const Fabric&) const = default;
};

/// What is read again in each scan, to judge a GPU's health.
struct Signals {
  bool needs_reset = false;
  std::optional<std::int64_t> recovery_action{};
  std::optional<std::uint64_t> uncorrected_errors{};
  bool remap_pending = false;
  bool remap_failed = false;
  bool retirement_pending = false;
  bool operator==(const Signals&) const = default;
};

/// What stays the same until the GPU's MIG mode or its fabric changes.
struct Properties {
  std::string product{};
  std::string vbios{};
  std::optional<std::uint32_t> brand{};
  std::optional<std::uint32_t> architecture{};
  std::optional<std::uint32_t> addressing_mode{};
  std::optional<std::pair<int, int>> compute_capability{};
  std::optional<std::int64_t> memory{};
  bool is_vgpu = false;
  std::vector<MigProfile> profiles{};
  /// The number of active NVLinks to each GPU, by PCI address.
  std::map<std::string, int> nvlinks{};
  bool has_nvswitch = false;
  /// NVML's level of the nearest PCIe ancestor in common with each GPU, by PCI address.
  std::map<std::string, std::uint32_t> ancestors{};
  /// No call has failed in a way that may pass.
  bool is_complete = false;
  bool operator==(const Properties&) const = default;
};

enum class MigMode { unsupported, disabled, enabled };

struct Gpu {
  /// For a GPU that has never answered, "pci-" and its address.
  std::string uuid;
  std::string address{};
  std::optional<std::uint32_t> minor{};
  std::optional<std::uint32_t> index{};
  Properties properties{};
  MigMode mig_mode = MigMode::unsupported;
  std::vector<GpuInstance> instances{};
  Fabric fabric{};
  Signals signals{};
  bool reports_xids = false;
  bool is_lost = false;
  /// Why the rest is not current, if the GPU is there but NVML does not describe it.
  std::string read_failure{};

  [[nodiscard]] bool answers() const { return !is_lost && read_failure.empty(); }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] const MigProfile* profile(std::uint32_t id) const;
  /// Before Hopper, a change of MIG mode takes a reset, which a virtual machine may forbid.
  [[nodiscard]] bool switches_mig_mode_at_once() const;
  bool operator==(const Gpu&) const = default;
};

struct Machine {
  /// Why NVML cannot be used, if it cannot. There are then no GPUs.
  std::string failure{};
  std::string driver_version{};
  std::optional<int> cuda_version{};  ///< 12040 is 12.4.
  std::vector<Gpu> gpus{};

  [[nodiscard]] const Gpu* find(std::string_view uuid) const;
  bool operator==(const Machine&) const = default;
};

/// The name of the MIG profile that NVML has at that index.
std::string profile_name(std::uint32_t index, std::int64_t slices, std::int64_t memory,
                         std::int64_t gpu_memory);

}  // namespace polydra::nvidia
