// Where a backend puts its results. Each sink is valid only during the call that received it.
// What an older host lacks is left out for it, so a backend need not test for that.
#pragma once

#include <polydra/backend.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace polydra {

enum class Type : std::int32_t {
  string = DRA_TYPE_STRING,
  integer = DRA_TYPE_INT,
  boolean = DRA_TYPE_BOOL,
  list = DRA_TYPE_LIST,
};

struct Identity {
  std::string driver_name;
  std::string version{};
  std::string cdi_kind{};
  std::string resource_name{};
  bool concurrent = false;
  std::uint32_t poll_ms = 0;
  bool exclusive = false;
  bool keeps_open = false;
  bool simulated = false;
  std::string reset_advice{};
};

struct Option {
  std::string name;
  Type type = Type::string;
  std::optional<std::string> default_value{};
  std::string help{};
};

class Description {
 public:
  explicit Description(const dra_description_sink* out) : out_(out) {}

  void identity(const Identity& identity) const {
    const dra_identity raw{sizeof raw,
                           (identity.concurrent ? DRA_BACKEND_CONCURRENT : 0) |
                               (identity.exclusive ? DRA_BACKEND_EXCLUSIVE : 0) |
                               (identity.keeps_open ? DRA_BACKEND_KEEPS_OPEN : 0) |
                               (identity.simulated ? DRA_BACKEND_SIMULATED : 0),
                           identity.version.c_str(),
                           identity.driver_name.c_str(),
                           identity.cdi_kind.c_str(),
                           identity.resource_name.c_str(),
                           identity.poll_ms,
                           0,
                           identity.reset_advice.c_str()};
    out_->identity(out_, &raw);
  }
  void setting(const Option& option) const { add(out_->setting, option); }
  /// A host of ABI 1.0 refuses a backend for a dotted name, so it is not told of those.
  void parameter(const Option& option) const {
    if (takes_kinds() || option.name.find('.') == std::string::npos) add(out_->parameter, option);
  }
  /// An empty `api_version` stands for any.
  void config_kind(const std::string& api_version, const std::string& kind) const {
    if (takes_kinds()) out_->config_kind(out_, api_version.c_str(), kind.c_str());
  }
  void pci_id(std::uint16_t vendor, std::uint16_t device) const {
    out_->pci_id(out_, vendor, device);
  }
  void yield_to(const std::string& resource_name) const {
    if (DRA_HAS(dra_description_sink, out_, yield_to)) out_->yield_to(out_, resource_name.c_str());
  }

 private:
  [[nodiscard]] bool takes_kinds() const {
    return DRA_HAS(dra_description_sink, out_, config_kind);
  }
  void add(decltype(dra_description_sink::setting) slot, const Option& option) const {
    const dra_option raw{sizeof raw, static_cast<std::int32_t>(option.type), option.name.c_str(),
                         option.default_value ? option.default_value->c_str() : nullptr,
                         option.help.c_str()};
    slot(out_, &raw);
  }

  const dra_description_sink* out_;
};

struct Device {
  std::string hardware_id;
  std::string name{};
  std::string model{};
  std::string pci_address{};
  std::string driver_version{};
  std::string firmware_version{};
  std::string resource_name{};
  bool secondary = false;
  bool shareable = false;
  bool may_share = false;
  /// List no such device if Host::abi_minor() is 0.
  bool on_demand = false;
  std::string config_kind{};
};

struct RequestPolicy {
  std::int64_t default_amount = 0;
  std::int64_t min = 0;
  std::int64_t max = 0;
  std::int64_t step = 0;
  bool equal_share = false;
};

enum class Access : std::int32_t {
  capability = DRA_NEEDS_CAPABILITY,
  device = DRA_NEEDS_DEVICE,
  write = DRA_NEEDS_WRITE,
};

class DeviceSink {
 public:
  explicit DeviceSink(const dra_device_sink* out) : out_(out) {}

  /// Starts a device; attributes, capacities, consumption and groups add to the latest one.
  void device(const Device& device) const {
    const dra_device raw{sizeof raw,
                         (device.secondary ? DRA_DEVICE_SECONDARY : 0) |
                             (device.shareable ? DRA_DEVICE_SHAREABLE : 0) |
                             (device.may_share ? DRA_DEVICE_MAY_SHARE : 0) |
                             (device.on_demand ? DRA_DEVICE_ON_DEMAND : 0),
                         device.hardware_id.c_str(),
                         device.name.c_str(),
                         device.model.c_str(),
                         device.pci_address.c_str(),
                         device.driver_version.c_str(),
                         device.firmware_version.c_str(),
                         device.resource_name.c_str(),
                         device.config_kind.c_str()};
    out_->device(out_, &raw);
  }
  void string_attribute(const std::string& name, const std::string& value) const {
    out_->string_attribute(out_, name.c_str(), value.c_str());
  }
  void int_attribute(const std::string& name, std::int64_t value) const {
    out_->int_attribute(out_, name.c_str(), value);
  }
  void bool_attribute(const std::string& name, bool value) const {
    out_->bool_attribute(out_, name.c_str(), value ? 1 : 0);
  }
  void version_attribute(const std::string& name, const std::string& value) const {
    out_->version_attribute(out_, name.c_str(), value.c_str());
  }
  void capacity(const std::string& name, std::int64_t value) const {
    out_->capacity(out_, name.c_str(), value);
  }
  void consumes(const std::string& set, const std::string& counter, std::int64_t amount = 1) const {
    out_->consumes(out_, set.c_str(), counter.c_str(), amount);
  }
  void group(const std::string& name) const { out_->group(out_, name.c_str(), 0); }
  void all_or_nothing_group(const std::string& name) const {
    out_->group(out_, name.c_str(), DRA_GROUP_ALL_OR_NOTHING);
  }
  void counter(const std::string& set, const std::string& counter, std::int64_t total) const {
    out_->counter(out_, set.c_str(), counter.c_str(), total);
  }
  void problem(const std::string& message) const { out_->problem(out_, message.c_str()); }

  void request_policy(const std::string& capacity, const RequestPolicy& policy) const {
    if (!DRA_HAS(dra_device_sink, out_, request_policy)) return;
    const dra_request_policy raw{sizeof raw,
                                 policy.equal_share ? DRA_POLICY_EQUAL_SHARE : 0,
                                 policy.default_amount,
                                 policy.min,
                                 policy.max,
                                 policy.step};
    out_->request_policy(out_, capacity.c_str(), &raw);
  }
  void configured_away(const std::string& hardware_id) const {
    if (DRA_HAS(dra_device_sink, out_, configured_away))
      out_->configured_away(out_, hardware_id.c_str());
  }
  void needs(Access access, const std::string& what, const std::string& purpose) const {
    if (DRA_HAS(dra_device_sink, out_, needs))
      out_->needs(out_, static_cast<std::int32_t>(access), what.c_str(), purpose.c_str());
  }
  /// Lets the host end the process while there is no device, no problem and no such function.
  void await_pci_vendor(std::uint16_t vendor) const {
    if (DRA_HAS(dra_device_sink, out_, await_pci_vendor)) out_->await_pci_vendor(out_, vendor);
  }

 private:
  const dra_device_sink* out_;
};

enum class Health : std::int32_t {
  healthy = DRA_HEALTHY,
  degraded = DRA_DEGRADED,
  unhealthy = DRA_UNHEALTHY,
  unknown = DRA_HEALTH_UNKNOWN,
};

class HealthSink {
 public:
  explicit HealthSink(const dra_health_sink* out) : out_(out) {}

  void report(const std::string& hardware_id, Health health, const std::string& reason) const {
    out_->report(out_, hardware_id.c_str(), static_cast<std::int32_t>(health), reason.c_str());
  }
  void notice(const std::string& hardware_id, const std::string& name, const std::string& value,
              const std::string& reason) const {
    if (DRA_HAS(dra_health_sink, out_, notice))
      out_->notice(out_, hardware_id.c_str(), name.c_str(), value.c_str(), reason.c_str());
  }

 private:
  const dra_health_sink* out_;
};

struct Node {
  std::string path;
  std::string host_path{};
  std::string permissions{};
  char type = 0;
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  std::uint32_t mode = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
};

struct Mount {
  std::string path;
  std::string host_path;
  std::string options{};
  std::string type{};
};

struct Hook {
  std::string stage;
  std::string path;
  std::vector<std::string> args{};
  std::vector<std::string> env{};
  std::uint32_t timeout_seconds = 0;
};

class EditSink {
 public:
  explicit EditSink(const dra_edit_sink* out) : out_(out) {}

  void for_device(std::size_t index) const { out_->for_device(out_, index); }
  void for_request(const std::string& request) const { out_->for_request(out_, request.c_str()); }

  void node(const Node& node) const {
    const dra_node raw{sizeof raw,
                       node.path.c_str(),
                       node.host_path.c_str(),
                       node.permissions.c_str(),
                       static_cast<std::uint32_t>(node.type),
                       node.major,
                       node.minor,
                       node.mode,
                       node.uid,
                       node.gid};
    out_->node(out_, &raw);
  }
  void mount(const Mount& mount) const {
    const dra_mount raw{sizeof raw, mount.path.c_str(), mount.host_path.c_str(),
                        mount.options.c_str(), mount.type.c_str()};
    out_->mount(out_, &raw);
  }
  void env(const std::string& name, const std::string& value) const {
    out_->env(out_, name.c_str(), value.c_str());
  }
  void omit_env(const std::string& name) const { out_->omit_env(out_, name.c_str()); }
  void group(std::uint32_t gid) const {
    if (DRA_HAS(dra_edit_sink, out_, group)) out_->group(out_, gid);
  }
  void hook(const Hook& hook) const {
    const auto args = null_ended(hook.args);
    const auto env = null_ended(hook.env);
    const dra_hook raw{sizeof raw,        hook.timeout_seconds, hook.stage.c_str(),
                       hook.path.c_str(), args.data(),          env.data()};
    out_->hook(out_, &raw);
  }

 private:
  static std::vector<const char*> null_ended(const std::vector<std::string>& texts) {
    std::vector<const char*> pointers(texts.size() + 1);
    for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].c_str();
    return pointers;
  }

  const dra_edit_sink* out_;
};

class AdoptionSink {
 public:
  explicit AdoptionSink(const dra_adoption_sink* out) : out_(out) {}

  void holder(const std::string& holder) const { out_->holder(out_, holder.c_str()); }
  void device(const std::string& name, const std::string& request, bool admin = false) const {
    out_->device(out_, name.c_str(), request.c_str(), admin ? DRA_CLAIMED_ADMIN : 0);
  }
  void cdi_id(const std::string& id, const std::string& file_name) const {
    out_->cdi_id(out_, id.c_str(), file_name.c_str(), 0);
  }
  void shared_cdi_id(const std::string& id, const std::string& file_name) const {
    out_->cdi_id(out_, id.c_str(), file_name.c_str(), DRA_CDI_ID_SHARED);
  }
  void share(const std::string& share_id) const {
    if (DRA_HAS(dra_adoption_sink, out_, share)) out_->share(out_, share_id.c_str());
  }

 private:
  const dra_adoption_sink* out_;
};

struct Reading {
  std::string hardware_id;
  std::string name;
  std::string unit{};
  std::string part{};
  double value = 0;
  bool counter = false;
};

class ReadingSink {
 public:
  explicit ReadingSink(const dra_reading_sink* out) : out_(out) {}

  void reading(const Reading& reading) const {
    const dra_reading raw{sizeof raw,
                          reading.counter ? DRA_READING_COUNTER : 0,
                          reading.hardware_id.c_str(),
                          reading.name.c_str(),
                          reading.unit.c_str(),
                          reading.part.c_str(),
                          reading.value};
    out_->reading(out_, &raw);
  }

 private:
  const dra_reading_sink* out_;
};

class LabelSink {
 public:
  explicit LabelSink(const dra_label_sink* out) : out_(out) {}

  void label(const std::string& key, const std::string& value) const {
    out_->label(out_, key.c_str(), value.c_str());
  }

 private:
  const dra_label_sink* out_;
};

class FindingSink {
 public:
  explicit FindingSink(const dra_finding_sink* out) : out_(out) {}

  void ok(const std::string& summary) const { add(DRA_LOG_INFO, summary, ""); }
  void warning(const std::string& summary, const std::string& fix) const {
    add(DRA_LOG_WARNING, summary, fix);
  }
  void failure(const std::string& summary, const std::string& fix) const {
    add(DRA_LOG_ERROR, summary, fix);
  }

 private:
  void add(std::int32_t level, const std::string& summary, const std::string& fix) const {
    out_->finding(out_, level, summary.c_str(), fix.c_str());
  }

  const dra_finding_sink* out_;
};

}  // namespace polydra
