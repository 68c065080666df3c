// A machine's AMD GPUs as plain values, and the devices that they are offered as.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <polydra/sinks.hpp>
#include <set>
#include <string>
#include <vector>

namespace polydra::amd {

inline constexpr std::array compute_modes{"spx", "dpx", "tpx", "qpx", "cpx"};

/// A node of the KFD topology. A GPU that is not split has one.
struct Partition {
  int index = 0;
  int kfd_node = 0;  ///< -1 if KFD has had a node for it, and has none now.
  int card = 0;
  int render = 0;
  std::int64_t simds = 0;
  std::int64_t compute_units = 0;
  std::int64_t xccs = 0;
  std::int64_t memory = 0;  ///< 0 if unknown.

  [[nodiscard]] bool is_missing() const { return kfd_node < 0; }
  /// The name that AMD's DRA driver gives it.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::array<std::string, 3> nodes() const;
  bool operator==(const Partition&) const = default;
};

/// What a GPU is, and how it is split. Modes are in lower case, and empty if it cannot be split.
struct Layout {
  std::string product;
  std::string vbios;
  std::string compute_mode;
  std::string memory_mode;
  std::set<std::string> available_modes;
  bool can_split_memory = false;
  std::int64_t gfx_target = 0;
  std::uint64_t hive = 0;
  std::uint64_t kfd_unique_id = 0;
  std::vector<Partition> partitions;  ///< By index.

  /// Into how many parts a compute mode splits this GPU.
  [[nodiscard]] int parts_in(const std::string& mode) const;
  /// How many partitions this host should see. A virtual function may have only some of its GPU's.
  [[nodiscard]] int own_parts() const;
  [[nodiscard]] bool lacks_partitions() const;
  bool operator==(const Layout&) const = default;
};

struct Notice {
  std::string name;
  std::string reason;
  bool operator==(const Notice&) const = default;
};

struct Gpu {
  std::string id;
  std::string address;
  std::uint16_t pci_device = 0;
  std::optional<int> numa_node{};
  Layout layout{};  ///< As last seen. It has at least one partition.
  /// The number of its first device in standalone mode.
  std::size_t first_number = 0;
  bool switches = false;  ///< Whether claims choose its compute mode.
  bool answers = false;
  /// Whether the layout's node numbers still hold, so that containers may be given them.
  bool has_nodes = false;
  Health health = Health::healthy;
  std::string reason{};
  std::vector<Notice> notices{};

  [[nodiscard]] bool owns(const std::string& hardware_id) const;
  bool operator==(const Gpu&) const = default;
};

/// A listed device: the part `index` of a GPU in a compute mode.
struct Offer {
  Gpu gpu;
  std::string mode;
  int index = 0;
  int parts = 1;
  std::string hardware_id{};
  std::string name{};
  /// Its sizes, and its nodes if it exists or is the whole GPU.
  Partition partition{};
  bool exists = true;

  [[nodiscard]] bool is_whole() const { return parts == 1; }
  [[nodiscard]] bool is_on_demand() const { return gpu.switches && !is_whole(); }
  /// Such as "cpx_nps4"; empty if the GPU cannot be split.
  [[nodiscard]] std::string profile() const;
  bool operator==(const Offer&) const = default;
};

struct Machine {
  std::vector<Gpu> gpus;
  std::vector<Offer> offers;  ///< Those of a GPU are together, and its first has its sensors.
  std::string driver_version;
  std::string driver_source_version;
  /// The own render node of each GPU that amdgpu drives, whether or not it is offered.
  std::vector<std::string> render_nodes;
  /// The addresses of the GPUs whose KFD nodes this process may not read.
  std::set<std::string> refused;
  /// What the operator should know, each with its fix.
  std::vector<std::pair<std::string, std::string>> warnings;
  std::vector<std::string> problems;

  [[nodiscard]] const Offer* find(const std::string& hardware_id) const;
  /// Throws if the device is not listed.
  [[nodiscard]] const Offer& at(const std::string& hardware_id) const;
  [[nodiscard]] std::int64_t affinity(const std::vector<std::string>& hardware_ids) const;
  bool operator==(const Machine&) const = default;
};

std::vector<Offer> offers_of(const Gpu& gpu);

}  // namespace polydra::amd
