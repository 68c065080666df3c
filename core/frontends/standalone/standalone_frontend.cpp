#include "core/frontends/standalone/standalone_frontend.hpp"

#include <algorithm>

#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/claims/prepare/plan.hpp"
#include "core/model/state/checksums.hpp"

namespace polydra::core {
namespace {

std::string kind_of(const BackendApi& backend, const std::string& driver) {
  const auto& given = backend.description().cdi_kind;
  auto kind = given.empty() ? driver + "/device" : given;
  if (!is_cdi_id(kind + "=all")) {
    throw Error("the CDI kind {} of backend {} is not like \"example.com/npu\"", quote(kind),
                backend.name());
  }
  return kind;
}

}  // namespace

std::vector<NamedSet> named_sets(const Snapshot& snapshot) {
  if (!snapshot.offered) return {};
  // Without a scheduler there is no later, better choice, so a device that still works stays.
  const auto unusable = snapshot.with_their_wholes([&](const KnownDevice& known) {
    // Nothing is prepared in this mode, so a device that is made on demand never exists.
    return known.health.health == Health::unhealthy || snapshot.is_excluded(known.device) ||
           snapshot.cordon_of(known.device) != nullptr || known.device.on_demand;
  });
  std::vector<NamedSet> sets;
  std::map<std::string, std::vector<std::string>> groups;
  NamedSet all{"all"};
  for (const auto& known : snapshot.devices) {
    const auto& device = known.device;
    for (const auto& group : device.groups) groups[group.first].push_back(device.name);
    if (device.name != all.name) sets.push_back({device.name, {device.name}});
    if (!device.secondary && !unusable.contains(device.name)) all.devices.push_back(device.name);
  }
  for (auto& [name, members] : groups) {
    if (name == all.name || snapshot.find(name) != nullptr || !is_cdi_id("a/b=" + name)) continue;
    sets.push_back({name, std::move(members)});
  }
  sets.push_back(std::move(all));
  std::erase_if(sets, [&](const NamedSet& set) {
    return set.devices.empty() || snapshot.split_group(set.devices) ||
           std::ranges::any_of(set.devices,
                               [&](const auto& name) { return unusable.contains(name); });
  });
  return sets;
}

fs::path standalone_spec(const fs::path& cdi_dir, const std::string& driver) {
  return cdi_dir / fmt::format("polydra-{}.json", driver);
}

StandaloneFrontend::StandaloneFrontend(const FrontendParts& parts)
    : context_(parts.context),
      claims_(parts.claims),
      file_(standalone_spec(context_.config.cdi_dir, context_.driver)) {
  parts.watcher.add(context_.config.cdi_dir, PathWatcher::Writes::report,
                    [this](const auto& entry) {
                      if (entry.empty() || entry == file_.filename()) worker_.wake();
                    });
  worker_.start("writing the CDI spec of " + context_.driver,
                [this](const auto&) { return step(); });
}

void StandaloneFrontend::set_role(Role role) {
  if (role_.exchange(role) != role) worker_.wake();
}

TimePoint StandaloneFrontend::step() {
  if (role_ == Role::standby) problems_.set({});
  if (role_ != Role::leader) return never;
  try {
    const auto snapshot = context_.inventory.snapshot();
    if (!snapshot->offered) remove_file(file_);
    // While the backend is down the last spec stands, since its devices most likely still work.
    const auto backend = context_.backend.get();
    if (!backend || !snapshot->offered) return never;
    update(*snapshot, *backend);
    problems_.set({});
    return never;
  } catch (const Error& error) {
    problems_.set({fmt::format("its CDI spec is not current: {}", error.what())});
    throw;
  }
}

void StandaloneFrontend::update(const Snapshot& snapshot, BackendApi& backend) {
  const auto kind = kind_of(backend, context_.driver);
  const auto devices = devices_for(snapshot, backend);
  if (devices.empty()) {  // A spec without devices is an error to every runtime.
    if (!stamp_of(file_)) return;
    remove_file(file_);
    log::info("{}: {} has no usable device now", context_.driver, kind);
    return;
  }
  const auto content = render_spec(kind, devices, NodeAccess::any_user);
  if (read_state_bytes(file_) == content) return;
  replace_file(file_, content, Sync::no, 0644);
  std::vector<std::string> names;
  names.reserve(devices.size());
  for (const auto& device : devices) names.push_back(device.name);
  log::info("{}: {} now has {}", context_.driver, kind, printable(join(names), 400));
}

std::vector<CdiDevice> StandaloneFrontend::devices_for(const Snapshot& snapshot,
                                                       BackendApi& backend) {
  const PlanInputs view{context_.driver, context_.config.node_name, snapshot,
                        backend.description()};
  std::vector<CdiDevice> devices;
  std::vector<std::string> refusals;
  for (const auto& set : named_sets(snapshot)) {
    try {
      const auto record =
          plan_record(own_claim(Mode::standalone, set.devices, view.driver, view.node_name), view);
      devices.push_back({set.name, claims_.edits_for(backend, record, Stage::after_prepare)});
    } catch (const Error& error) {
      if (backend.exit_reason()) throw;
      refusals.push_back(fmt::format("{}: its CDI spec leaves out {}: {}", context_.driver,
                                     set.name, error.what()));
    }
  }
  refusals_.update(refusals);
  return devices;
}

}  // namespace polydra::core
