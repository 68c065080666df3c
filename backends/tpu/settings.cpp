#include "tpu/settings.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <polydra/common/text.hpp>
#include <stdexcept>

#include "tpu/rules/edits.hpp"
#include "tpu/rules/vbar.hpp"

namespace polydra::tpu {
namespace {

// The ports after it are handed out too, one for each device node.
constexpr std::int64_t highest_metrics_port = 65'500;
constexpr std::int64_t longest_lead_seconds = 2'592'000;  // 30 days

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::filesystem::path checked_log_dir(const std::string& text) {
  auto path = std::filesystem::path(text).lexically_normal();
  // With a slash at its end, a link would be followed in spite of O_NOFOLLOW.
  if (!path.has_filename()) path = path.parent_path();
  if (!path.is_absolute() || !path.has_filename()) {
    throw std::runtime_error(
        fmt::format("the setting log_dir is {}; it must be the absolute path of a directory of its "
                    "own, such as {}",
                    common::quote(text), container_log_dir));
  }
  return path;
}

std::string checked_vbar_url(const std::string& url) {
  if (url.empty() || url == no_vbar_url || url == vbar_socket_url || parse_endpoint(url))
    return url;
  throw std::runtime_error(fmt::format(
      "the setting vbar_url is {}; it must be an IP address and a port, such as 10.0.0.7:8353, or "
      "{}, or {}",
      common::quote(url), vbar_socket_url, no_vbar_url));
}

}  // namespace

void describe_settings(Description out) {
  out.setting({"accelerator", Type::string, {}, "The type of TPU, such as tpu-v6e-slice"});
  out.setting({"chip_count", Type::integer, {}, "How many chips this host has"});
  out.setting({"topology", Type::string, {}, "The shape of the whole slice, such as 4x4"});
  out.setting({"ici_resiliency",
               Type::string,
               {},
               "false stops v4, v5p and TPU7x cubes from routing around broken links"});
  out.setting({"env_file", Type::string, default_env_file, "Cloud TPU's tpu-env file"});
  out.setting({"log_dir", Type::string, container_log_dir,
               "Where each claim gets a directory for libtpu's logs"});
  out.setting({"tune_network", Type::boolean, "true", "Set the TCP parameters that suit TPU work"});
  out.setting({"allow_unsafe_interrupts", Type::boolean, "true",
               "Let VFIO work without interrupt remapping, which TPU machines lack"});
  out.setting({"maintenance_notices",
               Type::boolean,
               {},
               "Ask the metadata server about maintenance; unset, only if it is asked anyway"});
  out.setting({"maintenance_lead_seconds", Type::integer, "3600",
               "How long before a maintenance window chips stop getting new pods"});
  out.setting({"fatal_error_seconds", Type::integer, "600",
               "How long a chip is unhealthy after a fatal PCIe error; 0 ignores them"});
  out.setting(
      {"runtime_metrics",
       Type::boolean,
       {},
       "Have libtpu serve its metrics; unset, only as a device plugin; false never asks for them"});
  out.setting({"metrics_port", Type::integer, "8431", "Where a workload serves libtpu's metrics"});
  out.setting({"vbar_url",
               Type::string,
               {},
               "Where containers find Google's vbar control agent; unset, this host's port 8353"});
}

Settings read_settings(const Host& host) {
  const auto text = [&](const char* name) { return host.setting(name).value_or(""); };
  Settings settings{
      .facts = {.accelerator = text("accelerator"),
                .chip_count = text("chip_count"),
                .topology = text("topology"),
                .ici_resiliency = text("ici_resiliency")},
      .env_file = text("env_file"),
      .log_dir = checked_log_dir(text("log_dir")),
      .tune_network = host.bool_setting("tune_network").value(),
      .allow_unsafe_interrupts = host.bool_setting("allow_unsafe_interrupts").value(),
      .maintenance_notices = host.bool_setting("maintenance_notices"),
      .maintenance_lead_seconds = host.int_setting("maintenance_lead_seconds").value(),
      .fatal_error_seconds = host.int_setting("fatal_error_seconds").value(),
      .runtime_metrics = host.bool_setting("runtime_metrics"),
      .metrics_port = host.int_setting("metrics_port").value(),
      .vbar_url = checked_vbar_url(text("vbar_url")),
      .node_ip = environment("NODE_IP"),
      .metadata_host = environment("GCE_METADATA_HOST"),
  };
  if (settings.fatal_error_seconds < 0) {
    throw std::runtime_error(
        fmt::format("the setting fatal_error_seconds is {}; it must be 0 or more",
                    settings.fatal_error_seconds));
  }
  if (settings.maintenance_lead_seconds < 0 ||
      settings.maintenance_lead_seconds > longest_lead_seconds) {
    throw std::runtime_error(
        fmt::format("the setting maintenance_lead_seconds is {}; it must be from 0 to {}",
                    settings.maintenance_lead_seconds, longest_lead_seconds));
  }
  if (settings.metrics_port < 1 || settings.metrics_port > highest_metrics_port) {
    throw std::runtime_error(fmt::format("the setting metrics_port is {}; it must be from 1 to {}",
                                         settings.metrics_port, highest_metrics_port));
  }
  return settings;
}

}  // namespace polydra::tpu
