#include "tt/probe.hpp"

#include <fmt/core.h>

#include <polydra/common/files.hpp>
#include <polydra/common/pci.hpp>
#include <polydra/common/sysfs.hpp>
#include <polydra/common/text.hpp>
#include <system_error>

namespace polydra::tt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view word_of_ones = "FFFFFFFF";

/// The driver reads the two halves apart, so a chip may hang between them.
bool has_word_of_ones(std::string_view id) {
  return id.starts_with(word_of_ones) || id.ends_with(word_of_ones);
}

std::string valid_id(const std::optional<std::string>& id) {
  const bool is_valid = id && id->size() == 16 && !has_word_of_ones(*id) &&
                        id->find_first_not_of("0123456789ABCDEF") == std::string::npos &&
                        id->find_first_not_of('0') != std::string::npos;
  return is_valid ? *id : "";
}

/// Throws if the file is there but the driver refuses the read.
std::optional<std::string> ask(const fs::path& file) {
  const auto content = common::read_file(file);
  return content ? std::optional<std::string>(common::trim(*content)) : std::nullopt;
}

void read_attributes(Probe& probe) {
  const auto serial = ask(probe.directory / "tt_serial");
  const auto asic_id = ask(probe.directory / "tt_asic_id");
  const auto firmware = ask(probe.directory / "tt_fw_bundle_ver");
  const auto heartbeat = ask(probe.directory / "tt_heartbeat");
  if (has_word_of_ones(serial.value_or("")) || asic_id == "FFFFFFFFFFFFFFFF" ||
      firmware == "255.255.255.255" || heartbeat == "4294967295") {
    probe.fault = "the chip reads all ones, so it has hung or lost its PCIe link";
  } else if (!serial && !asic_id && !firmware && !heartbeat) {
    probe.fault =
        "the chip failed to initialise, or tt-kmd is older than 1.32: the driver shows none of its "
        "attributes; see the kernel's log";
  } else {
    probe.serial = valid_id(serial);
    probe.asic_id = valid_id(asic_id);
    probe.firmware = firmware.value_or("");
  }
}

}  // namespace

Probe probe_chip(const Host& host, const std::string& address) {
  Probe probe;
  const auto function = common::pci_dir(host, address);
  for (const auto& name : common::entry_names(function / "tenstorrent")) {
    probe.number = common::number_after("tenstorrent!", name);
    probe.directory = function / "tenstorrent" / name;
    if (probe.number) break;
  }
  if (!probe.number) {
    probe.fault = common::is_dir(function)
                      ? "the tenstorrent driver is not bound to the chip; load tt-kmd"
                      : "the chip has left the PCI bus; see the kernel's log";
    return probe;
  }
  try {
    read_attributes(probe);
  } catch (const std::system_error& error) {
    probe.fault =
        fmt::format("the chip is in reset or being removed: reading its attributes fails ({})",
                    error.code().message());
  }
  probe.has_node = common::is_node(host.machine_path(node_path(*probe.number)));
  probe.needs_reset = probe.has_node && !probe.fault.empty();
  if (!probe.has_node) {
    probe.fault = fmt::format("its node {} is missing; check that host_root shows the host's /dev",
                              node_path(*probe.number));
  }
  return probe;
}

}  // namespace polydra::tt
