#include "nvidia/telemetry.hpp"

#include <fmt/core.h>

namespace polydra::nvidia {
namespace {

/// Collects one device's readings, in base units. What NVML does not give is left out.
class Gauges {
 public:
  Gauges(std::string hardware_id, std::vector<Reading>& readings)
      : id_(std::move(hardware_id)), readings_(readings) {}

  template <class Number>
  void gauge(const char* name, const char* unit, std::optional<Number> value, double scale = 1,
             const std::string& part = {}) const {
    if (value) readings_.push_back({id_, name, unit, part, static_cast<double>(*value) * scale});
  }

  template <class Number>
  void counter(const char* name, const char* unit, std::optional<Number> value, double scale = 1,
               const std::string& part = {}) const {
    gauge(name, unit, value, scale, part);
    if (value) readings_.back().counter = true;
  }

 private:
  std::string id_;
  std::vector<Reading>& readings_;
};

void read_sensors(nvml::Query& gpu, const Gauges& out) {
  if (const auto temperature = gpu.get(nvml::get_temperature)) {
    out.gauge("temperature", "celsius", std::optional(temperature->celsius));
  } else {
    out.gauge("temperature", "celsius", gpu.get(nvml::get_temperature_v1, 0));
  }
  // A GPU without that sensor answers 0.
  if (const auto memory = gpu.field(nvml::Field::memory_temperature); memory > 0.0)
    out.gauge("temperature", "celsius", memory, 1, "memory");
  out.gauge("power", "watts", gpu.get(nvml::get_milliwatts), 1e-3);
  out.gauge("power_limit", "watts", gpu.get(nvml::get_milliwatt_limit), 1e-3);
  out.counter("energy", "joules", gpu.get(nvml::get_millijoules), 1e-3);
  out.gauge("clock", "hertz", gpu.get(nvml::get_megahertz, nvml::sm_clock), 1e6, "sm");
  out.gauge("clock", "hertz", gpu.get(nvml::get_megahertz, nvml::memory_clock), 1e6, "memory");
}

void read_load(nvml::Query& gpu, const Gauges& out) {
  if (const auto load = gpu.get(nvml::get_utilization)) {
    out.gauge("utilization", "ratio", std::optional(load->gpu), 0.01);
    out.gauge("engine_utilization", "ratio", std::optional(load->memory), 0.01, "memory");
  }
  for (const auto& [function, part] : {std::pair(nvml::get_encoder_utilization, "encoder"),
                                       std::pair(nvml::get_decoder_utilization, "decoder")}) {
    nvml::U32 percent = 0, period = 0;
    if (gpu.call(function, &percent, &period))
      out.gauge("engine_utilization", "ratio", std::optional(percent), 0.01, part);
  }
  constexpr nvml::U32 all_links = 0xFFFFFFFF;
  out.counter("nvlink", "bytes", gpu.field(nvml::Field::nvlink_kib_sent, all_links), 1024, "tx");
  out.counter("nvlink", "bytes", gpu.field(nvml::Field::nvlink_kib_received, all_links), 1024,
              "rx");
}

void read_memory(nvml::Query& device, const Gauges& out) {
  auto memory = device.get(nvml::get_memory_v2);
  if (memory) {
    out.gauge("memory_reserved", "bytes", std::optional(memory->reserved));
  } else if (const auto older = device.get(nvml::get_memory)) {
    memory = {.total = older->total, .free = older->free, .used = older->used};
  } else {
    return;
  }
  out.gauge("memory_total", "bytes", std::optional(memory->total));
  out.gauge("memory_used", "bytes", std::optional(memory->used));
  out.gauge("memory_free", "bytes", std::optional(memory->free));
}

void read_errors(nvml::Query& gpu, const Gauges& out) {
  out.counter("pcie_replays", "", gpu.get(nvml::get_pcie_replays));
  for (const auto& [type, part] :
       {std::pair(nvml::corrected, "correctable"), std::pair(nvml::uncorrected, "uncorrectable")}) {
    if (nvml::U64 errors = 0; gpu.call(nvml::get_ecc_errors, type, nvml::since_reset, &errors))
      out.counter("ecc_errors", "", std::optional(errors), 1, part);
  }
  nvml::U32 corrected = 0, uncorrected = 0, pending = 0, failed = 0;
  if (!gpu.call(nvml::get_remapped_rows, &corrected, &uncorrected, &pending, &failed)) return;
  out.gauge("remapped_rows", "", std::optional(corrected), 1, "correctable");
  out.gauge("remapped_rows", "", std::optional(uncorrected), 1, "uncorrectable");
  out.gauge("row_remap_failed", "", std::optional(failed));
}

void report_activity(const nvml::Library& library, nvml::GpmSample earlier, nvml::GpmSample later,
                     const Gauges& out) {
  struct Metric {
    nvml::U32 id;
    const char* name;
    const char* unit;
    const char* part;
    double scale;
  };
  constexpr std::array<Metric, 5> wanted{{{1, "activity", "ratio", "graphics", 0.01},
                                          {5, "activity", "ratio", "tensor", 0.01},
                                          {10, "activity", "ratio", "memory", 0.01},
                                          {20, "pcie", "bytes_per_second", "tx", mib},
                                          {21, "pcie", "bytes_per_second", "rx", mib}}};
  nvml::GpmMetrics request{.count = wanted.size(), .earlier = earlier, .later = later};
  for (std::size_t i = 0; i < wanted.size(); ++i)
    request.metrics.at(i) = {wanted.at(i).id, nvml::Result::not_supported};
  if (library.call(nvml::get_gpm_metrics, &request) != nvml::Result::success) return;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto& [id, name, unit, part, scale] = wanted.at(i);
    if (request.metrics.at(i).result == nvml::Result::success)
      out.gauge(name, unit, std::optional(request.metrics.at(i).value), scale, part);
  }
}

class Round {
 public:
  Round(const nvml::Library& library, Telemetry::Samples& samples)
      : library_(library), earlier_(std::exchange(samples, {})), samples_(samples) {}
  Round(const Round&) = delete;
  ~Round() {
    for (const auto& sample : earlier_) library_.call(nvml::free_gpm_sample, sample.second);
  }

  /// A GPU that is listed only as MIG devices has its sensors on the first.
  void read(const Gpu& gpu, const std::vector<Offer>& offers, const FaultLog::XidCounts& xids) {
    const Gauges out(offers.front().hardware_id(), readings);
    auto query = open(gpu.is_lost ? "" : gpu.uuid);
    out.gauge("alive", "", std::optional(query ? 1 : 0));
    out.gauge("last_xid", "", std::optional(xids.last));
    for (const auto& [xid, count] : xids.by_xid)
      out.counter("xid_errors", "", std::optional(count), 1, std::to_string(xid));
    for (const auto& offer : offers) {
      if (offer.instance != nullptr || &offer == &offers.front())
        Gauges(offer.hardware_id(), readings).gauge("gpu_index", "", gpu.index);
    }
    if (!query) return;
    read_sensors(*query, out);
    read_load(*query, out);
    read_errors(*query, out);
    if (gpu.mig_mode != MigMode::enabled) {
      read_memory(*query, out);
      read_activity(*query, offers.front(), out);
    }
    for (const auto& offer : offers) {
      if (offer.compute != nullptr) read_mig_device(*query, offer);
    }
  }

  std::vector<Reading> readings;

 private:
  [[nodiscard]] std::optional<nvml::Query> open(const std::string& uuid) const {
    nvml::Device device = nullptr;
    if (uuid.empty() ||
        library_.call(nvml::get_by_uuid, uuid.c_str(), &device) != nvml::Result::success)
      return std::nullopt;
    return nvml::Query(library_, device);
  }

  void read_mig_device(nvml::Query& gpu, const Offer& offer) {
    const Gauges out(offer.hardware_id(), readings);
    out.gauge("gpu_instance_id", "", std::optional(offer.instance->id), 1, offer.profile_name());
    if (auto device = open(offer.compute->uuid)) read_memory(*device, out);
    read_activity(gpu, offer, out);
  }

  // Only Hopper and later have these counters.
  void read_activity(nvml::Query& gpu, const Offer& offer, const Gauges& out) {
    nvml::GpmSample sample = nullptr;
    if (library_.call(nvml::allocate_gpm_sample, &sample) != nvml::Result::success) return;
    if (offer.is_mig() ? !gpu.call(nvml::take_mig_gpm_sample, offer.instance->id, sample)
                       : !gpu.call(nvml::take_gpm_sample, sample)) {
      library_.call(nvml::free_gpm_sample, sample);
      return;
    }
    const auto key = offer.hardware_id();
    samples_[key] = sample;
    if (earlier_.contains(key)) report_activity(library_, earlier_.at(key), sample, out);
  }

  const nvml::Library& library_;
  const Telemetry::Samples earlier_;
  Telemetry::Samples& samples_;
};

}  // namespace

std::vector<Reading> Telemetry::read_all() {
  common::name_thread("nvml-readings");
  const auto scan = scanner_.latest();
  if (scan->machine.gpus.empty()) return {};
  auto& session = scanner_.session();
  const auto in_use = session.use();
  Round round(session.library(), samples_);
  for (const auto& gpu : scan->machine.gpus) {
    const auto offers = offers_of(gpu, settings_);
    if (!offers.empty()) round.read(gpu, offers, faults_.counts(gpu.uuid));
  }
  return std::move(round.readings);
}

void Telemetry::report(ReadingSink out) {
  if (!in_background_.valid())
    in_background_ = std::async(std::launch::async, [this] { return read_all(); });
  if (in_background_.wait_for(std::chrono::seconds(3)) != std::future_status::ready) return;
  for (const auto& reading : in_background_.get()) out.reading(reading);
}

}  // namespace polydra::nvidia
