#include "tt/reset.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <polydra/common/files.hpp>
#include <polydra/common/sysfs.hpp>
#include <polydra/common/text.hpp>
#include <stdexcept>
#include <thread>

#include "tt/probe.hpp"

namespace polydra::tt {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A chip's open node, and the kernel driver's ioctls on it. Failures are thrown.
class ChipHandle {
 public:
  enum class Step : std::uint32_t { reset_link = 1, reset_asic = 4, finish_reset = 6 };
  enum class Use { shared, sole };

  /// Fails unless the node leads to the chip at `address`, since numbers change.
  /// Sole use is enforced from tt-kmd 2.10, and ignored before.
  ChipHandle(std::filesystem::path node, const std::string& address, Use use);

  /// Returns false if the driver tried and failed.
  [[nodiscard]] bool run(Step step) const;

 private:
  std::filesystem::path node_;
  common::Descriptor descriptor_;
};

// Each request starts with the size of the part that the driver fills in.
struct DeviceInfo {
  static constexpr unsigned long request = 0xFA00;
  std::uint32_t room = 20;
  std::uint32_t filled = 0;
  std::uint16_t vendor = 0, device = 0, subsystem_vendor = 0, subsystem = 0;
  std::uint16_t bus_slot_function = 0, dma_size_log2 = 0, domain = 0, padding = 0;
};
static_assert(sizeof(DeviceInfo) == 24);

struct Reset {
  static constexpr unsigned long request = 0xFA06;
  std::uint32_t room = 8;
  ChipHandle::Step step{};
  std::uint32_t filled = 0;
  std::uint32_t failed = 0;
};
static_assert(sizeof(Reset) == 16);

constexpr std::string_view access_advice =
    "in the Helm chart or an AcceleratorConfig, backends.tt.reset=on-request grants that";

int open_node(const std::filesystem::path& node, ChipHandle::Use use) {
  // To this driver, O_APPEND means that the chip need not be powered up.
  constexpr int flags = O_RDWR | O_APPEND | O_NONBLOCK | O_CLOEXEC | O_NOCTTY;
  const int descriptor = use == ChipHandle::Use::sole ? ::open(node.c_str(), flags | O_EXCL)
                                                      : ::open(node.c_str(), flags);
  if (descriptor < 0 && errno == EAGAIN) {
    throw std::runtime_error("another process has it open; stop that process");
  }
  if (descriptor < 0 && (errno == EPERM || errno == EACCES)) {
    throw std::runtime_error(fmt::format(
        "there is no permission to open {}. A pod needs a privileged container, and {}; the "
        "service needs its unit's DeviceAllow",
        node.string(), access_advice));
  }
  if (descriptor < 0) common::throw_errno("open", node);
  return descriptor;
}

ChipHandle::ChipHandle(std::filesystem::path node, const std::string& address, Use use)
    : node_(std::move(node)), descriptor_(open_node(node_, use)) {
  DeviceInfo info;
  if (::ioctl(descriptor_.get(), DeviceInfo::request, &info) != 0) {
    common::throw_errno("identify", node_);
  }
  const auto actual =
      fmt::format("{:04x}:{:02x}:{:02x}.{:x}", info.domain, info.bus_slot_function >> 8,
                  (info.bus_slot_function >> 3) & 0x1f, info.bus_slot_function & 7);
  // The driver gives only 16 bits of a domain.
  if (!address.ends_with(actual)) {
    throw std::runtime_error(
        fmt::format("{} leads to the chip at {}; check that host_root shows the host's own /dev",
                    node_.string(), actual));
  }
}

bool ChipHandle::run(Step step) const {
  Reset reset{.step = step};
  if (::ioctl(descriptor_.get(), Reset::request, &reset) != 0) common::throw_errno("reset", node_);
  return reset.failed == 0;
}

using Step = ChipHandle::Step;

// The last tenant may still be exiting, and the kubelet takes a minute to try again.
constexpr auto release_timeout = 2s;
constexpr auto wormhole_quiet_time = 500ms;
constexpr auto reset_timeout = 5s;
constexpr auto node_timeout = 10s;
constexpr auto answer_timeout = 2s;

template <class Condition>
bool wait_until(Clock::time_point deadline, const Condition& condition) {
  while (!condition()) {
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(50ms);
  }
  return true;
}

std::string failure(const Chip& chip, std::string_view cause) {
  return fmt::format("cannot reset {} ({}): {}", chip.name(), chip.slot.address, cause);
}

fs::path reset_marker_path(const Host& host, const Chip& chip) {
  return host.state_dir() / "resetting" / chip.slot.address;
}

void remove_reset_marker(const Host& host, const Chip& chip) {
  try {
    common::remove_file(reset_marker_path(host, chip));
  } catch (const std::system_error& error) {
    host.warn(fmt::format("a restart may take the reset of {} for unfinished: {}", chip.name(),
                          error.what()));
  }
}

/// Returns a process id for each open descriptor of the chip's node.
std::vector<std::string> holders(const Host& host, int number) {
  const auto file = fmt::format("/proc/driver/tenstorrent/{}/pids", number);
  const auto text = common::read_attribute(host.machine_path(file));
  if (!text && !common::is_dir(host.machine_path("/proc/driver"))) {
    throw std::runtime_error(fmt::format(
        "a reset needs the host's /proc/driver under host_root, and a pod needs a privileged "
        "container; {}",
        access_advice));
  }
  if (!text) {
    throw std::runtime_error(
        fmt::format("without {} nothing shows who uses it; upgrade tt-kmd to 2.5 or later", file));
  }
  if (text->empty()) return {};
  const auto lines = common::split(*text, '\n');
  return {lines.begin(), lines.end()};
}

void require_unused(const Host& host, int number, Clock::time_point deadline) {
  std::vector<std::string> pids;
  if (wait_until(deadline, [&] { return (pids = holders(host, number)).empty(); })) return;
  throw std::runtime_error(fmt::format(
      "{} has it open; stop that process",
      pids.front() == "0" ? "a process of another PID namespace" : "process " + pids.front()));
}

bool is_arm_host() {
  utsname system{};
  ::uname(&system);
  const std::string_view machine = system.machine;
  return machine.starts_with("aarch64") || machine.starts_with("arm");
}

/// Why this backend can never reset a chip, and what an operator does instead.
struct Obstacle {
  std::string_view cause;
  std::string_view other_way;
};

std::optional<Obstacle> obstacle_to_reset(const Chip& chip) {
  if (!chip.board.tray_buses.empty()) {
    return Obstacle{"a Galaxy is reset through its BMC",
                    "drain the node, and reset all of its chips with 'tt-smi -glx_reset'"};
  }
  if (is_arm_host()) {
    return Obstacle{"Tenstorrent's driver supports no reset on ARM",
                    "drain the node, and reboot it"};
  }
  return std::nullopt;
}

Chips chips_to_reset(const Claim& claim, const Machine& machine, const Settings& settings) {
  Chips chips;
  for (const auto& device : claim.devices) {
    const auto given = device.parameters.find(reset_parameter);
    const bool asked = given != device.parameters.end() && given->second == "true";
    if (asked && settings.reset == ResetPolicy::never) {
      throw std::runtime_error(fmt::format(
          "the claim asks for a reset of {}, and this node's reset setting is never; drop the "
          "parameter, or have the setting changed to on-request",
          device.name));
    }
    if (!asked && settings.reset != ResetPolicy::always) continue;
    for (const auto* chip : machine.chips_of(device.hardware_id)) {
      if (const auto obstacle = obstacle_to_reset(*chip)) {
        throw std::runtime_error(
            failure(*chip, fmt::format("{}; set reset to never on this node", obstacle->cause)));
      }
      chips.push_back(chip);
    }
  }
  return chips;
}

/// This process has a chip open only to reset it, for another claim.
bool is_in_use(const Host& host, int number) {
  auto pids = holders(host, number);
  std::erase(pids, std::to_string(::getpid()));
  return !pids.empty();
}

/// Returns one of the chips that is wired to `other`; null if none is, or `other` is among them.
const Chip* wired_to(const Chip& other, const Chips& chips) {
  if (std::ranges::count(chips, &other) > 0) return nullptr;
  const auto wired =
      std::ranges::find_if(chips, [&](const Chip* chip) { return chip->is_wired_to(other); });
  return wired == chips.end() ? nullptr : *wired;
}

void require_idle_neighbours(const Chips& chips, const Machine& machine, const Host& host,
                             std::string_view fix) {
  for (const auto& other : machine.chips) {
    const auto* wired = wired_to(other, chips);
    if (wired == nullptr) continue;
    const auto number = probe_chip(host, other.slot.address).number;
    if (!number || !is_in_use(host, *number)) continue;
    throw std::runtime_error(
        failure(*wired, fmt::format("it is wired to {}, which is in use and might be disturbed; "
                                    "{}, or set reset_beside_busy_chips",
                                    other.name(), fix)));
  }
}

/// A holder that has not opened its chip may do so at any moment.
void require_none_held(const Chips& chips, const std::vector<std::string>& held,
                       const Machine& machine, const Settings& settings) {
  for (const auto& other : machine.chips) {
    if (std::ranges::none_of(held, [&](const auto& id) { return other.is_part_of(id); })) continue;
    if (std::ranges::count(chips, &other) > 0)
      throw std::runtime_error(failure(other, "a claim holds it; drain it first"));
    const auto* wired = wired_to(other, chips);
    if (wired == nullptr || settings.reset_beside_busy_chips) continue;
    throw std::runtime_error(
        failure(*wired, fmt::format("it is wired to {0}, which a claim holds and which might be "
                                    "disturbed; drain {0} too, or set reset_beside_busy_chips",
                                    other.name())));
  }
}

ChipHandle take(const Chip& chip, const Host& host, Clock::time_point deadline) {
  try {
    const auto probe = probe_chip(host, chip.slot.address);
    if (!probe.has_node) throw std::runtime_error(probe.fault);
    require_unused(host, *probe.number, deadline);
    ChipHandle handle(host.machine_path(node_path(*probe.number)), chip.slot.address,
                      ChipHandle::Use::sole);
    // An older driver lets others in, and one may have come since the first check.
    if (holders(host, *probe.number).size() > 1) {
      throw std::runtime_error("another process has just opened it; stop that process");
    }
    return handle;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(failure(chip, error.what()));
  }
}

/// The driver sets a bit of the PCI command register, which the reset clears. A function that
/// leaves the bus and returns has it clear too.
bool has_come_out_of_reset(const fs::path& function) {
  constexpr off_t command_register = 4;
  constexpr unsigned char marker = 0x40;
  const common::Descriptor config(::open((function / "config").c_str(), O_RDONLY | O_CLOEXEC));
  unsigned char command = 0;
  return config && ::pread(config.get(), &command, 1, command_register) == 1 &&
         (command & marker) == 0;
}

void finish(const Chip& chip, const Host& host, Clock::time_point started) {
  const auto& address = chip.slot.address;
  const auto earliest = started + (chip.slot.device == wormhole ? wormhole_quiet_time : 0ms);
  std::this_thread::sleep_until(earliest);
  if (!wait_until(earliest + reset_timeout,
                  [&] { return has_come_out_of_reset(common::pci_dir(host, address)); })) {
    throw std::runtime_error(fmt::format(
        "the chip did not come back within {} s; reset it with tt-smi, or power-cycle the host",
        reset_timeout.count()));
  }
  Probe probe;
  if (!wait_until(earliest + reset_timeout + node_timeout,
                  [&] { return (probe = probe_chip(host, address)).has_node; })) {
    throw std::runtime_error("the chip came back, but " + probe.fault);
  }
  // The use is shared, so that a monitor which has opened the chip cannot leave it half reset.
  const ChipHandle handle(host.machine_path(node_path(*probe.number)), address,
                          ChipHandle::Use::shared);
  if (!handle.run(Step::finish_reset)) {
    throw std::runtime_error("the driver could not start it again; see the kernel's log");
  }
}

/// Tries every chip, and adds to `failures`.
void finish_all(const Chips& chips, const Host& host, std::vector<std::string>& failures) {
  const auto started = Clock::now();
  for (const auto* chip : chips) {
    try {
      finish(*chip, host, started);
    } catch (const std::runtime_error& error) {
      failures.push_back(failure(*chip, error.what()));
    }
    remove_reset_marker(host, *chip);
  }
}

std::vector<ChipHandle> take_all(const Chips& chips, const Host& host) {
  const auto deadline = Clock::now() + release_timeout;
  std::vector<ChipHandle> handles;
  handles.reserve(chips.size());
  for (const auto* chip : chips) handles.push_back(take(*chip, host, deadline));
  return handles;
}

/// A link reset reaches everything below the chip's bridge, which in a VM may be other devices.
bool has_link_to_itself(const Chip& chip, const Host& host) {
  const auto neighbours = common::entry_names(common::pci_dir(host, chip.slot.address) / "..");
  return std::ranges::count_if(neighbours, common::is_pci_address) == 1;
}

/// This brings back a chip whose link has hung, which could not take the ASIC's reset.
void reset_links(const Chips& chips, const std::vector<ChipHandle>& handles, const Host& host) {
  for (std::size_t i = 0; i < chips.size(); ++i) {
    try {
      // The driver also fails where there is no bridge, so a failure need not stop the next step.
      if (!has_link_to_itself(*chips[i], host) || handles[i].run(Step::reset_link)) continue;
      host.info(fmt::format("the driver could not reset the PCIe link of {}", chips[i]->name()));
    } catch (const std::system_error& error) {
      throw std::runtime_error(failure(*chips[i], error.what()));
    }
  }
}

/// Returns the chips that the driver now holds in reset, which it does even if it failed.
Chips trigger_all(const Chips& chips, std::vector<ChipHandle> handles, const Host& host,
                  std::vector<std::string>& failures) {
  Chips triggered;
  for (std::size_t i = 0; i < chips.size() && failures.empty(); ++i) {
    try {
      common::replace_file(reset_marker_path(host, *chips[i]), "");
      if (!handles[i].run(Step::reset_asic)) {
        failures.push_back(
            failure(*chips[i], "the driver could not start the reset; see the kernel's log"));
      }
      triggered.push_back(chips[i]);
    } catch (const std::system_error& error) {
      failures.push_back(failure(*chips[i], error.what()));
      remove_reset_marker(host, *chips[i]);
    }
  }
  return triggered;
}

/// `fix` tells whoever asked what to do about a neighbour that is in use.
void reset_chips(const Chips& chips, const Machine& machine, const Settings& settings,
                 const Host& host, std::string_view fix) {
  if (!settings.reset_beside_busy_chips) require_idle_neighbours(chips, machine, host, fix);
  auto handles = take_all(chips, host);
  // The check is repeated, because taking the chips may have meant waiting for the last tenant.
  if (!settings.reset_beside_busy_chips) require_idle_neighbours(chips, machine, host, fix);
  reset_links(chips, handles, host);
  std::vector<std::string> failures;
  // This is a separate statement, so that the chips are closed before they are opened again.
  const auto triggered = trigger_all(chips, std::move(handles), host, failures);
  finish_all(triggered, host, failures);
  for (std::size_t i = 1; i < failures.size(); ++i) host.warn(failures[i]);
  if (!failures.empty()) throw std::runtime_error(failures.front());
}

void require_revived(const Chips& chips, const Host& host) {
  const auto deadline = Clock::now() + answer_timeout;
  for (const auto* chip : chips) {
    std::string fault;
    const auto answers = [&] {
      fault = probe_chip(host, chip->slot.address).fault;
      return fault.empty();
    };
    if (wait_until(deadline, answers)) continue;
    throw std::runtime_error(fmt::format("{} ({}) was reset, but still {}; power-cycle the host",
                                         chip->name(), chip->slot.address, fault));
  }
}

}  // namespace

void reset_for(const Claim& claim, const Machine& machine, const Settings& settings,
               const Host& host) {
  const auto chips = chips_to_reset(claim, machine, settings);
  reset_chips(chips, machine, settings, host, "claim them together");
  for (const auto* chip : chips) {
    host.info(fmt::format("reset {} for {}", chip->name(), claim.holder));
  }
}

void reset_for_operator(const Claim& devices, const Machine& machine, const Settings& settings,
                        const Host& host) {
  const auto chips = machine.chips_in(devices);
  for (const auto& device : devices.devices) {
    const auto is_part = [&](const Chip* chip) { return chip->is_part_of(device.hardware_id); };
    if (std::ranges::any_of(chips, is_part)) continue;
    throw std::runtime_error(fmt::format("this node has no chip, tray, board or mesh {}",
                                         common::quote(device.hardware_id)));
  }
  for (const auto* chip : chips) {
    if (const auto obstacle = obstacle_to_reset(*chip)) {
      throw std::runtime_error(
          failure(*chip, fmt::format("{}; {}", obstacle->cause, obstacle->other_way)));
    }
  }
  require_none_held(chips, devices.held, machine, settings);
  reset_chips(chips, machine, settings, host, "stop what uses that chip");
  require_revived(chips, host);
}

std::string how_to_reset(const Chip& chip, const Host& host) {
  if (const auto obstacle = obstacle_to_reset(chip)) return std::string(obstacle->other_way);
  return fmt::format(
      "reset it with 'polydra devices reset {0}' on the node, or 'kubectl polydra reset {1} {0}'",
      chip.name(), host.node_name());
}

void finish_interrupted_resets(const Claim& claim, const Machine& machine, const Host& host) {
  Chips unfinished;
  for (const auto* chip : machine.chips_in(claim)) {
    std::error_code unknown;
    if (fs::exists(reset_marker_path(host, *chip), unknown)) unfinished.push_back(chip);
  }
  std::vector<std::string> failures;
  finish_all(unfinished, host, failures);
  for (const auto& text : failures) host.warn(text);
}

}  // namespace polydra::tt
