#include "tpu/tuning.hpp"

#include <fmt/core.h>

#include <array>
#include <polydra/common/files.hpp>
#include <polydra/common/text.hpp>
#include <system_error>

#include "common/values.hpp"

namespace polydra::tpu {

void Tuning::apply(const Machine& machine) {
  static constexpr std::array<Parameter, 7> network{{
      {"/proc/sys/net/core/optmem_max", "131072"},
      {"/proc/sys/net/core/somaxconn", "4096"},
      {"/proc/sys/net/ipv4/tcp_max_syn_backlog", "4096"},
      {"/proc/sys/net/ipv4/tcp_mtu_probing", "0"},
      {"/proc/sys/net/ipv4/tcp_no_metrics_save", "1"},
      {"/proc/sys/net/ipv4/tcp_slow_start_after_idle", "0"},
      {"/sys/module/tcp_cubic/parameters/hystart_detect", "2"},
  }};
  static constexpr Parameter unsafe_interrupts{
      "/sys/module/vfio_iommu_type1/parameters/allow_unsafe_interrupts", "Y"};

  if (host_.read_only() || machine.slots.empty()) return;
  if (settings_.tune_network) {
    for (const auto& parameter : network) set(parameter, "tune_network");
  }
  if (settings_.allow_unsafe_interrupts && machine.uses_vfio()) {
    set(unsafe_interrupts, "allow_unsafe_interrupts");
  }
}

void Tuning::set(const Parameter& parameter, std::string_view setting) {
  if (tried_.contains(parameter.path)) return;
  const auto path = host_.machine_path(parameter.path);
  try {
    const auto content = common::read_file(path);
    // Its module may be loaded later.
    if (!content) return;
    const auto before = common::trim(*content);
    if (before != parameter.value) {
      common::overwrite_file(path, fmt::format("{}\n", parameter.value));
      host_.info(fmt::format("changed {} from {} to {}", path.string(),
                             common::quote_unless_plain(before), parameter.value));
    }
  } catch (const std::system_error& error) {
    host_.warn(fmt::format("{}; set it to {} on the host, or set {} = false in [backends.tpu]",
                           error.what(), parameter.value, setting));
  }
  tried_.insert(parameter.path);
}

}  // namespace polydra::tpu
