#include "core/status/sampler.hpp"

#include <cmath>

#include "core/base/clock.hpp"
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/status/metrics.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t most_readings = 100'000;
// An address changes only with the pod's sandbox, which is rare.
constexpr auto address_lifetime = 10min;

}  // namespace

std::vector<Reading> usable_readings(std::vector<Reading> readings,
                                     std::vector<std::string>& problems) {
  std::set<std::tuple<std::string, std::string, std::string>> seen;
  std::erase_if(readings, [&](Reading& reading) {
    reading.part = printable(reading.part, 64);
    const auto metric = metric_name(reading);
    if (!metric) {
      problems.push_back(fmt::format(
          "the reading {} is dropped: its name and unit must be lower_snake_case, and not the "
          "agent's own",
          quote(reading.name + " " + reading.unit)));
    }
    return !metric || !std::isfinite(reading.value) || seen.size() == most_readings ||
           !seen.emplace(reading.hardware_id, *metric, reading.part).second;
  });
  return readings;
}

Sampler::Sampler(const DriverView& driver) : driver_(driver) {
  if (driver.context.config.reading_interval == Duration()) return;
  worker_.start("collecting the readings of " + driver.context.driver,
                [this](const auto& stop) { return step(stop); });
}

Sample Sampler::latest() const {
  auto [sample, expiry] = latest_.get();
  // An old temperature that passed for today's would be worse than none.
  if (Clock::now() >= expiry) sample.readings.clear();
  return sample;
}

TimePoint Sampler::step(const std::stop_token& stop) {
  const auto& context = driver_.context;
  if (Clock::now() < paused_until_) return paused_until_;
  const auto due = after(context.config.reading_interval);
  const auto backend = context.backend.get();
  if (!backend || !backend->offers("telemetry") || context.inventory.snapshot()->devices.empty()) {
    no_readings_.dismiss();
    return never;
  }
  std::vector<std::string> problems;
  try {
    auto readings = usable_readings(backend->telemetry(usages(stop)), problems);
    latest_.set(
        {{std::move(readings), std::time(nullptr)}, after(3 * context.config.reading_interval)});
    was_suspected_ = false;
    no_readings_.end();
  } catch (const Error& error) {
    latest_.set({{{}, latest().time}, {}});
    note_failure(*backend, error);
  }
  for (auto& problem : problems) problem = fmt::format("backend {}: {}", backend->name(), problem);
  warnings_.update(problems);
  return due;
}

// Claims need the backend more than readings do. Its runner tells of any other death.
void Sampler::note_failure(BackendApi& backend, const Error& error) {
  const auto death = backend.exit_reason();
  const auto suspects = backend.suspects();
  const bool is_suspect = suspects.contains(MessageKind::telemetry);
  const bool is_suspect_again = std::exchange(was_suspected_, is_suspect) && is_suspect;
  if (!death) {
    no_readings_.begin(fmt::format("backend {}: no readings: {}", backend.name(), error.what()));
  } else if (is_suspect_again || (is_suspect && suspects.size() == 1)) {
    const auto pause = after_crash_.next();
    paused_until_ = after(pause);
    no_readings_.begin(fmt::format("backend {}: no readings for {} s, since its process {}",
                                   backend.name(), whole_seconds(pause), *death));
  }
}

std::vector<Usage> Sampler::usages(const std::stop_token& stop) {
  const auto records = driver_.prepared_records();
  auto holders = driver_.holders(*driver_.context.inventory.snapshot(), records);
  std::vector<Usage> usages;
  Addresses current;
  for (const auto& record : records) {
    for (const auto& device : record.devices) {
      if (device.admin) continue;
      const auto addresses = addresses_of(record, holders[device.name], current, stop);
      for (const auto& address : addresses)
        usages.push_back({device.hardware_id, record.claim.uid, address});
    }
  }
  addresses_ = std::move(current);
  return usages;
}

std::set<std::string> Sampler::addresses_of(const Record& record,
                                            const std::vector<Holder>& holders, Addresses& current,
                                            const std::stop_token& stop) {
  std::set<std::string> addresses;
  for (const auto& holder : holders) {
    if (holder.pod.empty() || holder.claim != record.claim.name) continue;
    const auto key = fmt::format("{}/{}/{}", record.claim.uid, join(record.pods), holder.pod);
    if (!current.contains(key)) {
      const auto known = addresses_.find(key);
      const bool fresh = known != addresses_.end() && Clock::now() < known->second.expiry;
      current[key] = fresh ? known->second : look_up(holder, stop);
    }
    addresses.insert(current[key].text);
  }
  if (addresses.empty()) addresses.emplace();
  return addresses;
}

Sampler::Address Sampler::look_up(const Holder& holder, const std::stop_token& stop) {
  auto* cluster = driver_.context.cluster;
  if (cluster == nullptr) return {"", never};
  try {
    const auto pod = cluster->pod(holder.namespace_name, holder.pod, {after(1s), stop});
    // A pod has no address until its sandbox is up.
    return {pod.address, pod.address.empty() && !pod.uid.empty()
                             ? Clock::now()
                             : after(jittered(address_lifetime))};
  } catch (const Error&) {
    return {"", after(jittered(1min))};
  }
}

}  // namespace polydra::core
