#include "core/backend/supervisor/backend.hpp"

#include <polydra/backend.h>

#include <algorithm>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/model/state/layout.hpp"

namespace polydra::core {
namespace {

// The kubelet has had its answer by then, but a slow reset should still get to finish.
constexpr int prepare_timeouts_until_killed = 3;

void check_options(std::vector<Option>& options, std::string_view kind,
                   const std::vector<std::string>& reserved, bool may_nest) {
  const auto names = names_of(options);
  for (auto& option : options) {
    const auto subject = fmt::format("its {} {}", kind, quote(option.name));
    const auto parts = may_nest ? split(option.name, '.') : std::vector{option.name};
    if (!std::ranges::all_of(parts, is_c_identifier)) {
      throw Error("{} is not an identifier{}: letters, digits and _, not starting with a digit",
                  subject, may_nest ? ", or several joined by dots" : "");
    }
    if (std::ranges::count(reserved, parts[0]) > 0) {
      throw Error("{} has a name that is taken: the agent reserves {}", subject, join(reserved));
    }
    if (std::ranges::count(names, option.name) > 1) throw Error("{} is described twice", subject);
    if (has_members(options, option.name)) {
      throw Error("{} is both a value and an object with members", subject);
    }
    option.help = printable(option.help);
    if (option.default_value) {
      option.default_value = checked_value({.text = *option.default_value, .origin = "its default"},
                                           option.type, option.name);
    }
  }
}

Description checked(Description description) {
  // CDI kinds and file names are built from the driver name.
  if (!is_driver_name(description.driver_name)) {
    throw Error("its driver name {} is not a lower-case DNS name of up to 63 bytes",
                quote(description.driver_name));
  }
  description.version = printable(description.version, 64);
  check_options(description.settings, "setting", names_of(common_settings()), false);
  check_options(description.parameters, "parameter", {"apiVersion", "kind"}, true);
  for (const auto& kind : description.kinds) {
    if (!is_c_identifier(kind.name) || printable(kind.api_version) != kind.api_version) {
      throw Error("its config kind {} of {} is not like GpuConfig of example.com/v1",
                  quote(kind.name), quote(kind.api_version));
    }
  }
  description.reset_advice = printable(description.reset_advice);
  return description;
}

}  // namespace

Backend::Backend(const fs::path& library, const Timeouts& timeouts, std::function<void()> on_change)
    : name_(library.stem()),
      timeouts_(timeouts),
      process_(library, timeouts.call, std::move(on_change)) {}

/// The right to call a backend that takes one call at a time.
class Backend::Turn {
 public:
  Turn(Backend& backend, TimePoint deadline) : backend_(backend) {
    std::unique_lock lock(backend_.mutex_);
    granted_ = backend_.turn_ended_.wait_until(lock, deadline, [&] { return !backend_.busy_; });
    if (granted_) backend_.busy_ = !backend_.description_.concurrent;
  }
  ~Turn() {
    const std::lock_guard lock(backend_.mutex_);
    if (granted_) backend_.busy_ = false;
    backend_.turn_ended_.notify_all();
  }
  explicit operator bool() const { return granted_; }

 private:
  Backend& backend_;
  bool granted_ = false;
};

std::string Backend::call(MessageKind kind, std::string payload) {
  const Turn turn(*this, never);
  return process_.call(
      kind, std::move(payload),
      changes_hardware(kind) ? timeouts_.prepare * prepare_timeouts_until_killed : timeouts_.call);
}

const Description& Backend::describe() {
  const auto request = encode(DescribeRequest{DRA_ABI_MINOR});
  return description_ = checked(decode<Description>(call(MessageKind::describe, request)));
}

const Description& Backend::describe_for_abi_1_0() {
  return description_ = checked(decode<Description>(call(MessageKind::describe)));
}

void Backend::open(const Config& config, const BackendSettings& settings, Access access) {
  open({.backend_name = name_,
        .driver_name = settings.driver_name,
        .node_name = config.node_name,
        .host_root = config.host_root,
        .state_dir = backend_state_dir(config.state_dir, name_),
        .plugin_dir = config.kubernetes.plugins_dir / settings.driver_name,
        .read_only = access == Access::read_only,
        .settings = settings.values});
}

void Backend::open(const OpenRequest& request) { call(MessageKind::open, encode(request)); }

ScanResult Backend::scan(const ScanRequest& request) {
  const Turn turn(*this, after(timeouts_.call));
  if (!turn) return {.failure = "it takes one call at a time, and an earlier one has not returned"};
  return decode<ScanResult>(process_.call(MessageKind::scan, encode(request), timeouts_.call));
}

ClaimEdits Backend::edits(const ClaimDevices& devices) {
  return decode<ClaimEdits>(call(MessageKind::edits, encode(devices)));
}

void Backend::prepare(const ClaimDevices& devices) { call(MessageKind::prepare, encode(devices)); }

void Backend::unprepare(const ClaimDevices& devices) {
  call(MessageKind::unprepare, encode(devices));
}

std::vector<ClaimDevices> Backend::adopt() {
  return decode<std::vector<ClaimDevices>>(call(MessageKind::adopt));
}

std::vector<Reading> Backend::telemetry(const std::vector<Usage>& usages) {
  return decode<std::vector<Reading>>(call(MessageKind::telemetry, encode(usages)));
}

TextMap Backend::labels() { return decode<TextMap>(call(MessageKind::labels)); }

std::int64_t Backend::affinity(const std::vector<std::string>& hardware_ids) {
  return decode<std::int64_t>(call(MessageKind::affinity, encode(hardware_ids)));
}

void Backend::reset(const ClaimDevices& devices) { call(MessageKind::reset, encode(devices)); }

std::vector<Diagnosis> Backend::diagnose() {
  return decode<std::vector<Diagnosis>>(call(MessageKind::diagnose));
}

}  // namespace polydra::core
