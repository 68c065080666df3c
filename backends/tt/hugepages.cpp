#include "tt/hugepages.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <polydra/common/sysfs.hpp>
#include <system_error>

#include "tt/probe.hpp"

namespace polydra::tt {
namespace {

constexpr const char* buffer_directory = "/dev/hugepages-1G";
constexpr const char* page_count_file = "/sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages";
constexpr int buffers_per_node = 4;

bool has_gigabyte_pages(const std::filesystem::path& directory) {
  struct statfs mounted {};
  return ::statfs(directory.c_str(), &mounted) == 0 &&
         static_cast<std::uint32_t>(mounted.f_type) == HUGETLBFS_MAGIC &&
         mounted.f_bsize == 1 << 30;
}

/// An empty mount point has no pages to give, and would let tenants write to the host's /dev.
bool is_plain_part_of_dev(const std::filesystem::path& directory, const Host& host) {
  struct stat own {};
  struct stat of_dev {};
  return ::stat(directory.c_str(), &own) == 0 &&
         ::stat(host.machine_path("/dev/null").c_str(), &of_dev) == 0 &&
         own.st_dev == of_dev.st_dev;
}

/// tt-umd goes by the N of /dev/tenstorrent/N, which is the same in every container.
std::string buffer_name(int number, int channel) {
  if (channel > 0) return fmt::format("device_{}_channel_{}_tenstorrent", number, channel);
  return number > 0 ? fmt::format("device_{}_tenstorrent", number) : "tenstorrent";
}

void remove_buffers_of(const Chip& chip, const Host& host) {
  // The number may have changed since the last scan, and the old one may be another tenant's now.
  const auto probe = probe_chip(host, chip.slot.address);
  if (!probe.number || chip.is_replaced_by(probe.asic_id)) return;
  for (int channel = 0; channel < buffers_per_node; ++channel) {
    const auto file = host.machine_path(buffer_directory) / buffer_name(*probe.number, channel);
    // Neither call follows a link, which a tenant may have put here. The first is needed because a
    // read-only mount refuses to remove even a file that does not exist.
    std::error_code error;
    if (!std::filesystem::exists(std::filesystem::symlink_status(file, error))) continue;
    std::filesystem::remove(file, error);
    if (!error) continue;
    host.warn(fmt::format(
        "the DMA buffer of {} is left for its next tenant: cannot remove {}: {}; remove it by hand",
        chip.name(), file.string(), error.message()));
  }
}

}  // namespace

void mount_hugepages(const Host& host, EditSink out) {
  for (const char* directory : {"/dev/hugepages", buffer_directory}) {
    const auto path = host.machine_path(directory);
    if (!common::is_dir(path) || is_plain_part_of_dev(path, host)) continue;
    out.mount({.path = directory, .host_path = directory, .options = "rbind,rw"});
  }
}

void check_hugepages(const Host& host, Machine& machine) {
  std::int64_t needed = 0;
  for (const auto& chip : machine.chips) {
    if (chip.node && !chip.has_iommu) needed += chip.asic_count();
  }
  if (needed == 0) return;
  const auto lacks = [&](const std::string& what) {
    machine.problems.push_back(fmt::format(
        "workloads need 1 GiB hugepages, since no IOMMU translates for the chips, but {}; install "
        "Tenstorrent's package tenstorrent-tools, and reboot",
        what));
  };
  const auto pages = common::read_number(host.machine_path(page_count_file)).value_or(0);
  if (pages < needed) lacks(fmt::format("the host has {} and its chips need {}", pages, needed));
  const auto directory = host.machine_path(buffer_directory);
  if (!has_gigabyte_pages(directory)) {
    lacks(fmt::format("no hugetlbfs with pagesize=1G is mounted at {}", buffer_directory));
  } else if (::faccessat(AT_FDCWD, directory.c_str(), W_OK, AT_EACCESS) != 0) {
    const auto cause = std::generic_category().message(errno);
    machine.problems.push_back(
        fmt::format("each tenant's DMA buffers are left for the next, because the agent cannot "
                    "write to {}: {}; give it a writable mount of that directory",
                    directory.string(), cause));
  }
}

void remove_dma_buffers(const Claim& claim, const Machine& machine, const Host& host) {
  for (const auto* chip : machine.chips_in(claim)) remove_buffers_of(*chip, host);
}

}  // namespace polydra::tt
