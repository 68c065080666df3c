// The files of the kernel drivers amdgpu and amdkfd. Each is read by name, because reading some
// others does harm: xgmi_error clears its count, and amdgpu_gpu_recover resets the GPU.
#pragma once

#include <filesystem>
#include <map>
#include <polydra/host.hpp>

#include "machine.hpp"

namespace polydra::amd {

inline constexpr std::uint16_t pci_vendor = 0x1002;

struct Product {
  std::uint16_t pci_device;
  const char* name;
};

/// Any GPU that KFD lists is served. These names stand in where a GPU does not give its own.
inline constexpr std::array instincts{Product{0x738c, "MI100"},  Product{0x740f, "MI210"},
                                      Product{0x740c, "MI250X"}, Product{0x74a0, "MI300A"},
                                      Product{0x74a1, "MI300X"}, Product{0x74b5, "MI300X_VF"},
                                      Product{0x74a2, "MI308X"}, Product{0x74a5, "MI325X"},
                                      Product{0x75a0, "MI350X"}, Product{0x75a3, "MI355X"}};

/// What a PCI function of AMD's shows now.
struct Probe {
  std::string address;
  std::uint16_t pci_device = 0;
  std::optional<int> numa_node{};
  std::string driver{};
  std::optional<std::int64_t> fatal_bus_errors{};
  std::string unique_id{};
  std::optional<int> render{};  ///< Of its own render node, which is also its first partition's.
  bool is_resetting = false;
  /// Whether KFD keeps nodes from this process, and this GPU lacks some.
  bool is_refused = false;
  Layout layout{};

  [[nodiscard]] bool is_bound() const { return driver == "amdgpu"; }
  [[nodiscard]] bool shows_layout() const {
    return is_bound() && !is_resetting && !is_refused && !layout.partitions.empty();
  }
  bool operator==(const Probe&) const = default;
};

/// In the order of their addresses.
std::vector<Probe> probe_functions(const Host& host);

/// Null unless it is one of `instincts`.
const Product* instinct_of(std::uint16_t pci_device);

/// Returns nothing during a reset, and for a GPU that cannot be split.
std::optional<std::string> read_compute_mode(const std::filesystem::path& pci_dir);
/// Throws std::runtime_error, with what the kernel's answer means.
void write_compute_mode(const std::filesystem::path& pci_dir, const std::string& mode);

std::optional<std::int64_t> read_used_memory(const Host& host, const Partition& partition);

/// By kind: "ue" for uncorrectable, "ce" for correctable and "de" for deferred errors.
using ErrorCounts = std::map<std::string, std::int64_t>;
/// By block, such as "umc". A block that cannot be queried now has no counts.
std::map<std::string, ErrorCounts> read_error_counts(const std::filesystem::path& pci_dir);

struct BadPages {
  std::int64_t retired = 0;
  std::int64_t pending = 0;
  std::int64_t failed = 0;
};
std::optional<BadPages> read_bad_pages(const std::filesystem::path& pci_dir);

}  // namespace polydra::amd
