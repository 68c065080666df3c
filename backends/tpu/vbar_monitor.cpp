#include "tpu/vbar_monitor.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>

#include <array>
#include <cstring>
#include <memory>
#include <polydra/common/files.hpp>
#include <system_error>

#include "tpu/connecting.hpp"
#include "tpu/rules/vbar.hpp"

namespace polydra::tpu {
namespace {

// The agent is on this machine, so only a firewall that drops packets makes a scan wait this long.
constexpr std::chrono::milliseconds vbar_timeout{200};

/// The interface's first IPv4 address that a container on a bridge network can reach.
std::string address_of(const std::string& interface) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) common::throw_errno("list the addresses of", interface);
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> list(first, ::freeifaddrs);
  for (const auto* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET ||
        entry->ifa_name != interface) {
      continue;
    }
    sockaddr_in address{};
    std::memcpy(&address, entry->ifa_addr, sizeof address);
    std::array<char, INET_ADDRSTRLEN> text{};
    ::inet_ntop(AF_INET, &address.sin_addr, text.data(), text.size());
    if (!std::string_view(text.data()).starts_with("127.")) return text.data();
  }
  return {};
}

std::string silence_at(const std::string& url, const Accelerator& accelerator) {
  return fmt::format(
      "Google's vbar control agent does not answer at {}, where containers are told to look, and "
      "libtpu cannot start on {} without it. Run it on this node: in the chart, with "
      "vbarAgent.enabled=true and a vbarAgent.nodeSelector that selects the node; otherwise as a "
      "privileged container on the host's network. {}. This clears once it answers",
      url, accelerator.name,
      url == vbar_socket_url
          ? fmt::format("Both it and this agent need the host's {}", vbar_socket_dir)
          : "If it runs elsewhere, set vbar_url in [backends.tpu]");
}

}  // namespace

std::string VbarMonitor::check(const Machine& machine, std::vector<std::string>& problems) {
  if (machine.slots.empty() || settings_.vbar_url == no_vbar_url) return {};
  const auto& accelerator = machine.slice.accelerator;
  const bool is_needed = accelerator.traits().needs_vbar;
  auto url = find_url(is_needed, problems);
  if (url == vbar_socket_url) open_socket_to_all(problems);
  if (url.empty() || !is_needed) return url;
  const bool is_silent = !answers(url);
  if (is_silent) problems.push_back(silence_at(url, accelerator));
  // As a sidecar it starts after this agent, and the log should not end with that warning.
  if (was_silent_ && !is_silent) host_.info("Google's vbar control agent now answers at " + url);
  was_silent_ = is_silent;
  return url;
}

std::string VbarMonitor::find_url(bool is_needed, std::vector<std::string>& problems) const {
  if (!settings_.vbar_url.empty()) return settings_.vbar_url;
  if (!settings_.node_ip.empty()) return vbar_url_at(settings_.node_ip);
  if (!is_needed) return {};
  std::string cause = "no IPv4 default route gives this host's address";
  try {
    const auto routes = common::read_file(host_.machine_path("/proc/net/route"));
    // This host_root does not show the machine's network, so nothing can be said about it.
    if (!routes) return {};
    const auto address = address_of(default_interface(*routes));
    if (!address.empty()) return vbar_url_at(address);
  } catch (const std::system_error& error) {
    cause = error.what();
  }
  problems.push_back(fmt::format(
      "containers are not told where Google's vbar control agent is, so libtpu can start only in "
      "those on the host's network: {}; set vbar_url in [backends.tpu], or NODE_IP",
      cause));
  return {};
}

bool VbarMonitor::answers(const std::string& url) const {
  if (url == vbar_socket_url) return listens_at(host_.machine_path(vbar_socket));
  const auto endpoint = parse_endpoint(url);
  return endpoint && any_listens({endpoint->address}, endpoint->port,
                                 std::chrono::steady_clock::now() + vbar_timeout);
}

/// The vbar agent makes the socket anew at each start, and only root may then connect to it.
void VbarMonitor::open_socket_to_all(std::vector<std::string>& problems) const {
  constexpr auto everyone = static_cast<std::filesystem::perms>(0666);
  if (host_.read_only()) return;
  host_.watch(host_.machine_path(vbar_socket_dir));
  const auto path = host_.machine_path(vbar_socket);
  std::error_code error;
  const auto status = std::filesystem::symlink_status(path, error);
  if (!std::filesystem::is_socket(status) || status.permissions() == everyone) return;
  std::filesystem::permissions(path, everyone, error);
  if (!error) return;
  problems.push_back(fmt::format(
      "only containers that run as root can reach Google's vbar control agent, because the mode of "
      "{} cannot be changed: {}; make its directory writable for this agent",
      path.string(), error.message()));
}

}  // namespace polydra::tpu
