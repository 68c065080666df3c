#include "core/backend/host/services.hpp"

#include <fmt/core.h>

#include "core/backend/host/abi_conversion.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t longest_message = 4 * kib;

thread_local std::string last_error;

}  // namespace

HostServices::HostServices(Channel& channel, ChangeWatch& changes, OpenRequest request,
                           std::uint32_t abi_minor)
    : channel_(channel),
      changes_(changes),
      request_(std::move(request)),
      table_{
          .struct_size = sizeof(dra_host),
          .flags = request_.read_only ? DRA_HOST_READ_ONLY : 0,
          .context = this,
          .backend_name = request_.backend_name.c_str(),
          .driver_name = request_.driver_name.c_str(),
          .node_name = request_.node_name.c_str(),
          .host_root = request_.host_root.c_str(),
          .state_dir = request_.state_dir.c_str(),
          .plugin_dir = request_.plugin_dir.c_str(),
          .log = [](const dra_host* host, std::int32_t level,
                    const char* message) { owner_of<HostServices>(host).log(level, message); },
          .set_error = [](const dra_host*, const char* message) { set_error(message); },
          .setting = [](const dra_host* host, const char* name) -> const char* {
            const auto& settings = owner_of<HostServices>(host).request_.settings;
            const auto found = settings.find(owned(name));
            return found != settings.end() ? found->second.c_str() : nullptr;
          },
          .node_labels =
              [](const dra_host* host, const dra_label_sink* out) {
                return owner_of<HostServices>(host).give_node_labels(out);
              },
          .watch = [](const dra_host* host, const char* path,
                      std::uint32_t flags) { owner_of<HostServices>(host).watch(path, flags); },
          .changed = [](const dra_host* host) { owner_of<HostServices>(host).changes_.announce(); },
          .abi_minor = std::min<std::uint32_t>(abi_minor, DRA_ABI_MINOR),
          .restart =
              [](const dra_host* host, const char* reason) {
                owner_of<HostServices>(host).ask_for_restart(reason);
              },
      } {
  table_ = as_of_abi(abi_minor, table_);
  if (!request_.read_only) changes_.listen_for_uevents();
}

void HostServices::begin_scan(std::optional<TextMap> node_labels) {
  changes_.begin_scan();
  if (!request_.read_only) changes_.listen_for_uevents();
  const std::lock_guard lock(mutex_);
  node_labels_ = std::move(node_labels);
}

std::optional<std::string> HostServices::restart_reason() {
  const std::lock_guard lock(mutex_);
  return restart_reason_;
}

// The result of the next scan tells the agent.
void HostServices::ask_for_restart(const char* reason) {
  {
    const std::lock_guard lock(mutex_);
    if (restart_reason_) return;
    restart_reason_ = owned(reason).substr(0, longest_message);
  }
  changes_.announce();
}

void HostServices::set_error(const char* message) {
  last_error = owned(message).substr(0, longest_message);
}

std::string HostServices::take_error() { return std::exchange(last_error, {}); }

void HostServices::log(std::int32_t level, const char* message) {
  channel_.send({MessageKind::log,
                 static_cast<std::uint64_t>(std::clamp(level, DRA_LOG_DEBUG, DRA_LOG_ERROR)),
                 owned(message).substr(0, longest_message)});
}

dra_status HostServices::give_node_labels(const dra_label_sink* out) {
  // Only a scan's result tells the agent of this, and the backend may be asking between two scans.
  if (!wants_node_labels_.exchange(true)) changes_.announce();
  std::unique_lock lock(mutex_);
  const auto labels = node_labels_;
  lock.unlock();
  const auto give = full_size(out).label;
  if (!labels || give == nullptr) return DRA_FAILED;
  for (const auto& [key, value] : *labels) give(out, key.c_str(), value.c_str());
  return DRA_OK;
}

void HostServices::watch(const char* path, std::uint32_t flags) {
  if (request_.read_only || owned(path).empty()) return;
  using Writes = PathWatcher::Writes;
  try {
    changes_.watch(path, (flags & DRA_WATCH_WRITES) != 0 ? Writes::report : Writes::ignore);
  } catch (const std::exception& error) {
    log(DRA_LOG_WARNING, fmt::format("{}; only polling {}", error.what(), path).c_str());
  }
}

}  // namespace polydra::core
