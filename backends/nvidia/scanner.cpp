#include "nvidia/scanner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "nvidia/driver/procfs.hpp"
#include "nvidia/nvml/reading.hpp"

namespace polydra::nvidia {
namespace {

const Gpu* at_address(const std::vector<Gpu>& gpus, const std::string& address) {
  const auto found = std::ranges::find(gpus, address, &Gpu::address);
  return found == gpus.end() ? nullptr : &*found;
}

/// A DGX has a small GPU that only drives its screen.
bool is_for_display(const Gpu& gpu) { return gpu.properties.product.ends_with("DGX Display"); }

/// Returns whether NVML has listed the GPU after all, but without its address.
bool complete_from(const Gpu& expected, std::vector<Gpu>& listed) {
  const auto same = std::ranges::find_if(listed, [&](const Gpu& gpu) {
    return gpu.address.empty() && (expected.uuid.empty() || gpu.uuid == expected.uuid);
  });
  if (same == listed.end()) return false;
  same->address = expected.address;
  if (!same->minor) same->minor = expected.minor;
  return true;
}

std::string no_driver(const Path& setting) {
  std::vector<std::string> roots;
  for (const auto& root : candidate_roots(setting)) roots.push_back(root);
  return fmt::format(
      "there is no libnvidia-ml.so.1 under {}; install NVIDIA's driver, or set driver_root",
      fmt::join(roots, " or "));
}

}  // namespace

Scanner::Scanner(Host host, const Settings& settings, const Changes& changes, FaultLog& faults)
    : host_(host),
      settings_(settings),
      changes_(changes),
      faults_(faults),
      bus_(host.machine_path("/"), pci_vendor) {}

std::shared_ptr<const Scan> Scanner::scan() {
  const std::lock_guard lock(mutex_);
  scan_locked();
  return latest();
}

std::shared_ptr<const Scan> Scanner::scan_briefly() {
  using std::chrono::seconds;
  if (in_background_.valid() && in_background_.wait_for(seconds(0)) == std::future_status::ready)
    in_background_.get();
  if (!in_background_.valid()) {
    in_background_ = std::async(std::launch::async, [this] {
      common::name_thread("nvml-scan");
      scan();
    });
  }
  // Without persistence mode, NVML takes seconds to start each GPU.
  if (in_background_.wait_for(seconds(has_result_ ? 1 : 7)) == std::future_status::ready)
    in_background_.get();
  if (!has_result_) throw std::runtime_error("NVML is slow, and has not yet described the GPUs");
  return latest();
}

bool Scanner::is_stalled() const {
  return scanning_since_.load() < Clock::now() - std::chrono::minutes(5);
}

nvml::Session& Scanner::session() const {
  auto* session = open_session_.load();
  if (session == nullptr) throw std::runtime_error(latest()->machine.failure);
  return *session;
}

void Scanner::change(const std::function<void(nvml::Session&)>& change) {
  const std::lock_guard lock(mutex_);
  try {
    change(session());
  } catch (const std::exception&) {
    scan_locked();
    throw;
  }
  scan_locked();
}

void Scanner::scan_locked() {
  scanning_since_ = Clock::now();
  Scan scan{.driver = find_driver(host_, settings_.driver_root)};
  try {
    scan.machine = read_driver(scan.driver);
  } catch (const std::runtime_error& error) {
    scan.machine.failure = error.what();
  }
  if (scan.machine.gpus.empty()) {
    scan.on_bus = gpus_on_bus();
  } else {
    scan.majors = character_majors(host_);
  }
  latest_.set(std::move(scan));
  has_result_ = true;
  scanning_since_ = Clock::time_point::max();
}

Machine Scanner::read_driver(const std::optional<Driver>& driver) {
  if (loaded_ && driver != loaded_) {
    const std::string reason = "NVIDIA's driver was replaced or removed";
    if (!host_.read_only()) host_.restart(reason);
    return {.failure = reason};
  }
  if (!driver) return {.failure = no_driver(settings_.driver_root)};
  if (!loaded_) {
    open_session_ = &session_.emplace(
        driver->root.local(driver->nvml),
        [this](const nvml::XidEvent& event) { faults_.add(event, latest()->machine); });
    loaded_ = driver;
  }
  // NVML counts the GPUs only when a session begins.
  const auto in_module = common::entry_names(host_.machine_path("/proc/driver/nvidia/gpus"));
  const auto earlier = std::exchange(in_module_, in_module);
  if (!std::ranges::includes(earlier, in_module)) session_->while_closed([] {});
  try {
    return read_machine();
  } catch (const std::runtime_error&) {
    // A session does not recover once its kernel module has failed it.
    session_->while_closed([] {});
    throw;
  }
}

Machine Scanner::read_machine() {
  const auto in_use = session_->use();
  const auto& library = session_->library();
  std::array<char, 96> version{};
  library.require("read the driver's version", nvml::get_driver_version, version.data(), 80);
  Machine machine{.driver_version = version.data()};
  if (int cuda = 0; library.call(nvml::get_cuda_version, &cuda) == nvml::Result::success)
    machine.cuda_version = cuda;
  std::uint32_t count = 0;
  library.require("count the GPUs", nvml::get_count, &count);
  const auto before = latest();
  handle_failure_.reset();
  machine.gpus = read_gpus(count, before->machine);
  add_unlisted(machine, before->machine);
  std::erase_if(machine.gpus, is_for_display);
  std::ranges::stable_sort(machine.gpus, {}, &Gpu::address);
  return machine;
}

std::vector<Gpu> Scanner::read_gpus(std::uint32_t count, const Machine& before) {
  const auto& library = session_->library();
  std::vector<std::pair<nvml::Device, Gpu>> listed;
  nvml::Peers peers;
  const Machine stored{.gpus = faults_.known_gpus()};
  for (std::uint32_t index = 0; index < count; ++index) {
    nvml::Device device = nullptr;
    const auto result = library.call(nvml::get_by_index, index, &device);
    nvml::Query query(library, device);
    const auto uuid = result == nvml::Result::success ? query.text(nvml::get_uuid) : "";
    if (uuid.empty()) {
      // NVML also reports a lost GPU as an unknown error, but only when it is opened.
      handle_failure_ = result == nvml::Result::unknown ? nvml::Result::gpu_lost
                                                        : query.failure().value_or(result);
      continue;
    }
    const auto* known = before.find(uuid);
    if (known == nullptr) known = stored.find(uuid);
    auto gpu = known != nullptr ? *known : Gpu{uuid};
    gpu.index = index;
    if (const auto pci = query.get(nvml::get_pci_info)) gpu.address = nvml::pci_address(*pci);
    // This comes first, so that no Xid is missed while slow calls are answered.
    gpu.reports_xids = host_.read_only() || session_->listen_to(device, uuid);
    if (!query.is_lost()) peers[gpu.address] = device;
    listed.emplace_back(device, std::move(gpu));
  }

  std::vector<std::future<Gpu>> readings;
  readings.reserve(listed.size());
  for (const auto& [device, gpu] : listed) {
    // A first reading takes over a hundred calls, so the GPUs do not wait for each other.
    readings.push_back(std::async(
        gpu.properties.is_complete ? std::launch::deferred : std::launch::async, nvml::read_gpu,
        std::cref(library), device, gpu, std::cref(peers), settings_.mig_on_demand));
  }
  std::vector<Gpu> gpus;
  for (auto& reading : readings) {
    auto& gpu = gpus.emplace_back(reading.get());
    for (auto& instance : gpu.instances) instance.is_own = changes_.owns(gpu.uuid, instance);
  }
  return gpus;
}

// NVML cannot say who a lost GPU is, and a session that began after the loss does not count it.
void Scanner::add_unlisted(Machine& machine, const Machine& before) {
  auto expected = gpus_in_procfs(host_);
  const bool has_gaps = handle_failure_ || std::ranges::any_of(machine.gpus, [](const Gpu& gpu) {
                          return gpu.address.empty();
                        });
  if (expected.empty() && has_gaps) {
    for (const auto& address : gpus_on_bus()) expected.push_back({.address = address});
  }
  const auto stored = faults_.known_gpus();
  for (auto gpu : expected) {
    if (at_address(machine.gpus, gpu.address) != nullptr) continue;
    // The module can still read the UUID of a GPU that NVML merely does not count.
    const auto failure = handle_failure_.value_or(gpu.uuid.empty() ? nvml::Result::gpu_lost
                                                                   : nvml::Result::not_found);
    const auto* known = at_address(before.gpus, gpu.address);
    if (known == nullptr) known = at_address(stored, gpu.address);
    if (known != nullptr && (gpu.uuid.empty() || gpu.uuid == known->uuid)) gpu = *known;
    if (complete_from(gpu, machine.gpus)) continue;
    if (gpu.uuid.empty()) gpu.uuid = "pci-" + gpu.address;
    gpu.is_lost = failure == nvml::Result::gpu_lost;
    gpu.read_failure = "NVML cannot open the GPU: " + session_->library().explain(failure);
    machine.gpus.push_back(std::move(gpu));
  }
}

std::vector<std::string> Scanner::gpus_on_bus() {
  std::vector<std::string> addresses;
  for (const auto& function : bus_.scan().functions) {
    const auto pci_class = common::read_number(function.directory / "class").value_or(0) >> 8;
    if ((pci_class == 0x0300 || pci_class == 0x0302) && function.driver != "vfio-pci")
      addresses.push_back(function.address);
  }
  return addresses;
}

}  // namespace polydra::nvidia
