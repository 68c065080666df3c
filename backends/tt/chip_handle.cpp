#include "tt/chip_handle.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <stdexcept>

#include "common/files.hpp"

namespace polydra::tt {
namespace {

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

int open_node(const std::filesystem::path& node, ChipHandle::Use use) {
  // To this driver, O_APPEND means that the chip need not be powered up.
  constexpr int flags = O_RDWR | O_APPEND | O_NONBLOCK | O_CLOEXEC | O_NOCTTY;
  const int descriptor = use == ChipHandle::Use::sole ? ::open(node.c_str(), flags | O_EXCL)
                                                      : ::open(node.c_str(), flags);
  if (descriptor < 0 && errno == EAGAIN) {
    throw std::runtime_error("another process has it open; stop that process");
  }
  if (descriptor < 0) common::throw_errno("open", node);
  return descriptor;
}

}  // namespace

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

}  // namespace polydra::tt
