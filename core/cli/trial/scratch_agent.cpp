#include "core/cli/trial/scratch_agent.hpp"

#include <random>

#include "core/base/finding.hpp"
#include "core/claims/prepare/plan.hpp"
#include "core/claims/prepare/steps.hpp"
#include "core/claims/repair/recovery.hpp"
#include "core/devices/scan.hpp"
#include "core/model/replicas.hpp"

namespace polydra::core {
namespace {

// The agent repeats unprepare until it succeeds, but a command has to end.
constexpr int cleanup_attempts = 3;

/// A backend may name files outside its state_dir after a holder, so no two runs share one.
std::string random_uid() {
  std::random_device random;
  return fmt::format("{:08x}-0000-4000-8000-{:04x}{:08x}", random(), random() & 0xffffU, random());
}

Config in_scratch_dir(Config config, const ScratchDir& scratch) {
  config.state_dir = scratch / "state";
  config.cdi_dir = scratch / "cdi";
  config.kubernetes.kubelet_dir = scratch / "kubelet";
  return config;
}

/// Nothing else uses the scratch ledger, so there is never a lock or a device to wait for.
CallContext without_waiting() { return {Clock::now()}; }

/// The claims of the node's agent and of the vendor's own driver, without admin access.
std::vector<Record> other_records(const NodeLedger& node, const ClaimContext& context) {
  auto records = context.ledger.select([](const auto& one) { return one.origin != Origin::claim; });
  records.insert(records.end(), node.stored().records.begin(), node.stored().records.end());
  for (auto& record : records) {
    record = with_hardware(record, *context.inventory.snapshot());
    std::erase_if(record.devices, [](const HeldDevice& device) { return device.admin; });
  }
  return records;
}

}  // namespace

TextMap default_share(const Device& device) {
  TextMap share;
  for (const auto& [name, capacity] : device.capacities) {
    const auto policy = device.policies.find(name);
    share[name] =
        std::to_string(policy == device.policies.end() ? capacity : policy->second.default_amount);
  }
  return share;
}

ScratchAgent::ScratchAgent(const Config& config, Options options)
    : options_(std::move(options)),
      node_config_(config),
      node_(config, options_.settings.driver_name, options_.node_ledger),
      config_(in_scratch_dir(config, scratch_)),
      files_(config_.state_dir, options_.settings.driver_name),
      inventory_(files_, config_.timeouts.unknown_grace, [](const auto&, const auto&) {}),
      ledger_(files_, read_boot_id(config_.host_root)),
      specs_(config_.cdi_dir, options_.settings.driver_name, config_.node_name),
      metadata_(config_.kubernetes.kubelet_dir / "plugins" / options_.settings.driver_name,
                options_.settings.driver_name, config_.node_name),
      context_{{config_, options_.settings.driver_name, files_, inventory_, slot_, nullptr},
               ledger_,
               specs_,
               metadata_,
               nullptr} {
  make_directories(backend_state_dir(config_.state_dir, options_.library.stem()));
  inventory_.offer(options_.settings.exclude);
  if (options_.node_ledger == NodeLedger::Use::ignore) return;
  // The vendor's checkpoint still lists the claims that the node's agent has adopted and released.
  std::error_code none;
  fs::copy_file(DriverFiles(config.state_dir, context_.driver).adopted(), files_.adopted(), none);
  // A backend may remember hardware ids there, and must give those that the node's claims hold.
  if (const auto& name = node_.stored().backend.name; !name.empty()) {
    fs::copy(backend_state_dir(config.state_dir, name),
             backend_state_dir(config_.state_dir, options_.library.stem()),
             fs::copy_options::recursive | fs::copy_options::skip_symlinks, none);
  }
}

ScratchAgent::~ScratchAgent() {
  try {
    clean_up();
  } catch (const std::exception& error) {
    log::warn("{}", error.what());
  }
  inventory_.finish_storing();
}

void ScratchAgent::open() {
  close();
  backend_ =
      std::make_shared<RecordingBackend>(options_.library, config_.timeouts, options_.observer);
  auto& backend = backend_->unrecorded();
  backend_->record({"describe"}, [&](RecordedCall& call) {
    const auto& description = backend.describe();
    call.summary = fmt::format("{}, built for ABI 1.{}, from {}", description.driver_name,
                               description.abi_minor, options_.library.native());
  });
  const bool read_only = options_.access == Backend::Access::read_only;
  const auto plugin_dir = config_.kubernetes.plugins_dir / context_.driver;
  backend_->record({"open"}, [&](RecordedCall& call) {
    call.summary = fmt::format("{}host_root {}, plugin_dir {}", read_only ? "read-only, " : "",
                               config_.host_root.native(), plugin_dir.native());
    backend.open(config_, options_.settings, options_.access);
  });
  is_open_ = true;
}

void ScratchAgent::close() {
  slot_.vacate("the backend is closed");
  if (!backend_) return;
  auto& process = backend_->unrecorded().process();
  if (std::exchange(is_open_, false) && !backend_->exit_reason()) {
    backend_->record({"close"}, [&](RecordedCall& call) {
      process.stop();
      if (const auto& how = process.exit().failure) call.failure = "its process " + *how;
    });
  }
  backend_.reset();
}

void ScratchAgent::scan() {
  backend_->record({"enumerate"}, [&](RecordedCall& call) {
    // Devices keep the names by which the node's operator knows them.
    auto outcome =
        scan_into_inventory(context_, backend_->unrecorded(), labels_, options_.settings.shares,
                            [&](Duration) { return node_.published_names(); });
    restart_reason_ = outcome.restart;
    if (restart_reason_) call.problems.push_back("it asks for a restart: " + *restart_reason_);
    if (outcome.failure && !restart_reason_) throw Error("{}", *outcome.failure);
    call.problems.insert(call.problems.end(), outcome.problems.begin(), outcome.problems.end());
    call.summary =
        counted(std::ranges::count(snapshot()->devices, true, &KnownDevice::present), "device");
  });
}

void ScratchAgent::start() {
  for (int round = 0; round == 0 || restart_reason_; ++round) {
    if (round == 2) throw Error("each new process asks for a restart: {}", *restart_reason_);
    open();
    scan();
  }
  if (config_.mode == Mode::dra) adopt_holders(context_, *backend_);
  slot_.cleans_up = backend_->offers("unprepare");
  slot_.fill(backend_);
}

std::optional<std::string> ScratchAgent::other_holder(const Device& device) {
  const auto sets = by_set(device.consumes);
  const auto is_in_set = [&](const auto& use) { return sets.contains(counter_set(use.first)); };
  for (const auto& record : other_records(node_, context_)) {
    for (const auto& held : record.devices) {
      const bool is_same = held.hardware_id == device.hardware_id;
      if (!is_same && std::ranges::none_of(held.consumes, is_in_set)) continue;
      return fmt::format("claim {}{} holds {}", record.claim.label(),
                         record.pods.empty() ? "" : " of pod " + join(record.pods),
                         is_same ? "it" : held.name + ", which is in a counter set with it");
    }
  }
  return std::nullopt;
}

Claim ScratchAgent::claim_for(const std::vector<Device>& devices) const {
  if (config_.mode == Mode::device_plugin) {
    std::vector<std::string> names;
    names.reserve(devices.size());
    for (const auto& device : devices)
      names.push_back(device.shares > 0 ? replica_name(device.name, 0) : device.name);
    return own_claim(config_.mode, names, context_.driver, config_.node_name);
  }
  Claim claim{{random_uid(), "default", "trial"}, true};
  for (const auto& device : devices) {
    claim.devices.push_back({trial_request, context_.driver, config_.node_name, device.name});
    if (!device.shareable) continue;
    claim.devices.back().share_id = random_uid();
    claim.devices.back().share = default_share(device);
  }
  return claim;
}

Record ScratchAgent::plan(const Claim& claim) {
  return plan_record(claim,
                     {context_.driver, config_.node_name, *snapshot(), backend_->description()});
}

void ScratchAgent::throw_if_interrupted() const {
  if (signals_.token().stop_requested()) throw Error("the command was interrupted");
}

Record ScratchAgent::prepare(const Claim& claim) {
  throw_if_interrupted();
  own_uids_.insert(claim.ref.uid);
  // An agent that is told to stop does the same to a backend that is at work.
  const std::stop_callback interrupt(signals_.token(),
                                     [this] { backend_->unrecorded().process().stop(); });
  std::optional given(claim);
  return prepare_claim(context_, claim.ref, given, without_waiting(), [] {});
}

ClaimEdits ScratchAgent::edits(const Record& record) {
  return edits_now(context_, *backend_, record, Stage::after_prepare);
}

std::string ScratchAgent::spec_of(const Record& record) const {
  return read_required_file(specs_.path_of(record.claim.uid), 4 * max_message_size);
}

std::vector<std::string> ScratchAgent::cdi_ids(const Record& record) const {
  std::vector<std::string> all;
  for (const auto& ids : specs_.ids(record)) all.insert(all.end(), ids.begin(), ids.end());
  return all;
}

void ScratchAgent::unprepare(const Record& record) { release(context_, record, without_waiting()); }

void ScratchAgent::reset(const Device& device) {
  throw_if_interrupted();
  const auto description = backend_->description();
  close();
  if (description.keeps_open && node_.is_locked() && !release_)
    release_ = release_from_agents(node_config_, node_.stored().backend.name);
  std::set<std::string> held;
  for (const auto& record : other_records(node_, context_)) {
    for (const auto& other : record.devices) held.insert(other.hardware_id);
  }
  open();
  try {
    scan();
  } catch (const Error&) {
    if (backend_->exit_reason()) throw;  // A device that needs a reset may make the scan fail.
  }
  const ClaimDevices devices{.holder = "reset",
                             .devices = {{.name = device.name,
                                          .hardware_id = device.hardware_id,
                                          .request = "reset",
                                          .parameters = defaults_of(description.parameters)}},
                             .mode = config_.mode,
                             .held = {held.begin(), held.end()}};
  backend_->record({"reset", devices},
                   [&](RecordedCall&) { backend_->unrecorded().reset(devices); });
}

void ScratchAgent::clean_up() {
  const auto uids = std::exchange(own_uids_, {});
  const auto is_own = [&](const Record& record) { return uids.contains(record.claim.uid); };
  Backoff retry(100ms, 1s);
  for (int attempt = 1;; ++attempt) {
    try {
      for (const auto& record : ledger_.select(is_own)) {
        if (slot_.cleans_up && !slot_.get()) start();
        unprepare(record);
      }
      return;
    } catch (const Error& error) {
      if (attempt == cleanup_attempts) {
        throw Error("the devices may still be set up, after {} attempts to unprepare them: {}",
                    attempt, error.what());
      }
    }
    pause_for(retry.next(), {});
  }
}

}  // namespace polydra::core
