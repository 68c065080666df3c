#include "nvidia/fault_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "nvidia/driver/procfs.hpp"

namespace polydra::nvidia {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Placement, start, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ComputeInstance, id, index, uuid, slices, multiprocessors)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuInstance, id, profile, placement, computes)

namespace {

nlohmann::json stored_form(const Fault& fault) {
  nlohmann::json json{{"gpu", fault.gpu},
                      {"xid", fault.xid},
                      {"profile", fault.profile},
                      {"asked_for_recovery", fault.asked_for_recovery},
                      {"uncorrected_errors", fault.uncorrected_errors}};
  if (fault.placement) json["placement"] = *fault.placement;
  return json;
}

Fault to_fault(const nlohmann::json& json) {
  Fault fault{.gpu = json.at("gpu").get<std::string>(),
              .xid = json.at("xid").get<std::uint64_t>(),
              .profile = json.at("profile").get<std::uint32_t>(),
              .asked_for_recovery = json.at("asked_for_recovery").get<bool>(),
              .uncorrected_errors = json.at("uncorrected_errors").get<std::uint64_t>()};
  if (json.contains("placement")) fault.placement = json.at("placement").get<Placement>();
  return fault;
}

nlohmann::json stored_form(const Gpu& gpu) {
  auto instances = nlohmann::json::array();
  for (const auto& instance : gpu.instances) instances.push_back(instance);
  return {{"uuid", gpu.uuid},
          {"address", gpu.address},
          {"minor", gpu.minor.value()},
          {"instances", instances}};
}

}  // namespace

FaultLog::FaultLog(Host host, const Settings& settings)
    : host_(host),
      settings_(settings),
      boot_id_(boot_id(host)),
      file_(host, "gpus.json", "a restart of the agent forgets the Xids that GPUs have had") {
  file_.load([this](const std::string& text) {
    try {
      parse(text);
    } catch (const nlohmann::json::exception& error) {
      throw std::runtime_error(error.what());
    }
  });
}

void FaultLog::parse(const std::string& text) {
  const auto document = nlohmann::json::parse(text);
  // A reboot resets every GPU.
  const bool is_of_this_boot = document.at("boot_id") == boot_id_;
  for (const auto& json : document.at("gpus")) {
    const auto address = json.at("address").get<std::string>();
    Gpu gpu{json.at("uuid"), address, json.at("minor").get<std::uint32_t>()};
    if (is_of_this_boot) json.at("instances").get_to(gpu.instances);
    if (!gpu.instances.empty()) gpu.mig_mode = MigMode::enabled;
    by_address_[address] = std::move(gpu);
  }
  if (!is_of_this_boot) return;
  for (const auto& json : document.at("faults")) faults_.push_back(to_fault(json));
}

void FaultLog::store(std::vector<std::string>& problems) {
  const std::lock_guard one_writer(file_mutex_);
  auto gpus = nlohmann::json::array();
  for (const auto& gpu : known_gpus()) gpus.push_back(stored_form(gpu));
  auto stored_faults = nlohmann::json::array();
  for (const auto& fault : faults()) stored_faults.push_back(stored_form(fault));
  const nlohmann::json document{{"boot_id", boot_id_}, {"gpus", gpus}, {"faults", stored_faults}};
  const bool is_empty = gpus.empty() && stored_faults.empty();
  file_.store(is_empty ? "" : document.dump(1, ' ', true, nlohmann::json::error_handler_t::replace),
              problems);
}

void FaultLog::add(const nvml::XidEvent& event, const Machine& machine) {
  const auto* known = machine.find(event.gpu);
  const auto fault =
      fault_for(known != nullptr ? *known : Gpu{event.gpu}, event.xid, event.gpu_instance);
  const bool is_fault = severity_of(event.xid, settings_) != Health::healthy;
  const auto message =
      fmt::format("{}: {}", known != nullptr ? known->name() : event.gpu, describe_xid(event.xid));
  std::unique_lock lock(mutex_);
  auto& counts = counts_[event.gpu];
  counts.last = event.xid;
  // A crashing application can raise thousands.
  const bool is_first = ++counts.by_xid[event.xid] == 1;
  const bool is_new_fault = is_fault && std::ranges::none_of(faults_, [&](const Fault& other) {
                              return other.gpu == fault.gpu && other.xid == fault.xid &&
                                     other.placement == fault.placement;
                            });
  if (is_new_fault) faults_.push_back(fault);
  lock.unlock();
  if (!is_first && !is_new_fault) return;
  is_fault ? host_.warn(message) : host_.info(message + "; this is only counted");
  host_.changed();
  // The scan that follows reports a failure to store.
  std::vector<std::string> problems;
  store(problems);
}

void FaultLog::follow_scan(const Machine& machine, std::vector<std::string>& problems) {
  std::unique_lock lock(mutex_);
  for (const auto& gpu : machine.gpus) {
    if (!gpu.answers() || gpu.address.empty()) continue;
    std::erase_if(by_address_, [&](const auto& slot) { return slot.second.uuid == gpu.uuid; });
    by_address_[gpu.address] = {.uuid = gpu.uuid,
                                .address = gpu.address,
                                .minor = gpu.minor,
                                .mig_mode = gpu.mig_mode,
                                .instances = gpu.instances};
  }
  for (auto fault = faults_.begin(); fault != faults_.end();) {
    const auto* gpu = machine.find(fault->gpu);
    fault = gpu != nullptr && follow(*fault, *gpu) ? faults_.erase(fault) : std::next(fault);
  }
  lock.unlock();
  store(problems);
}

void FaultLog::clear(const std::string& uuid) {
  std::unique_lock lock(mutex_);
  std::erase_if(faults_, [&](const Fault& fault) { return fault.gpu == uuid; });
  lock.unlock();
  std::vector<std::string> problems;
  store(problems);
  if (!problems.empty())
    throw std::runtime_error("the GPU was reset, but its faults are still stored: " + problems[0]);
}

std::vector<Fault> FaultLog::faults() const {
  const std::lock_guard lock(mutex_);
  return faults_;
}

std::vector<Gpu> FaultLog::known_gpus() const {
  const std::lock_guard lock(mutex_);
  std::vector<Gpu> gpus;
  gpus.reserve(by_address_.size());
  for (const auto& slot : by_address_) gpus.push_back(slot.second);
  return gpus;
}

FaultLog::XidCounts FaultLog::counts(const std::string& uuid) const {
  const std::lock_guard lock(mutex_);
  return counts_.contains(uuid) ? counts_.at(uuid) : XidCounts();
}

}  // namespace polydra::nvidia
