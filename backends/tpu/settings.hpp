#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <polydra/host.hpp>
#include <polydra/sinks.hpp>
#include <string>

#include "tpu/rules/facts.hpp"

namespace polydra::tpu {

constexpr const char* default_env_file = "/etc/tpu/tpu-env";

struct Settings {
  Facts facts;
  std::filesystem::path env_file;
  std::filesystem::path log_dir;
  bool tune_network = true;
  bool allow_unsafe_interrupts = true;
  std::optional<bool> maintenance_notices;
  std::int64_t maintenance_lead_seconds = 0;
  std::int64_t fatal_error_seconds = 0;
  std::optional<bool> runtime_metrics;
  std::int64_t metrics_port = 0;
  std::string vbar_url;  ///< Empty if it is to be worked out.
  // From the environment, under the names that Google's software gives them.
  std::string node_ip;
  std::string metadata_host;
};

void describe_settings(Description out);

/// Throws std::runtime_error for a value that cannot be used.
Settings read_settings(const Host& host);

}  // namespace polydra::tpu
