#include "tpu/rules/runtime_metrics.hpp"

#include <fmt/core.h>

#include <bit>
#include <map>
#include <optional>
#include <stdexcept>

#include "tpu/rules/grpc_wire.hpp"

namespace polydra::tpu {
namespace {

// Field numbers in libtpu's tpu_metric_service.proto, as message_field.
constexpr int request_metric_name = 1;
constexpr int response_metric = 1;
constexpr int tpu_metric_metrics = 3;
constexpr int metric_attribute = 1;
constexpr int metric_gauge = 3;
constexpr int attribute_value = 2;
constexpr int attr_value_int = 3;
constexpr int gauge_as_double = 1;
constexpr int gauge_as_int = 2;

constexpr double gib = 1 << 30;
constexpr int most_gib_of_a_newer_chip = 4096;

/// As protobuf has it, the last one counts.
std::optional<Field> find(std::string_view message, std::uint64_t number, Field::Type type) {
  std::optional<Field> found;
  for (const auto& field : fields_of(message)) {
    if (field.number == number && field.type == type) found = field;
  }
  return found;
}

std::string_view inner(std::string_view message, std::uint64_t number) {
  return find(message, number, Field::Type::bytes).value_or(Field{}).bytes;
}

double value_of(std::string_view gauge) {
  if (const auto real = find(gauge, gauge_as_double, Field::Type::fixed64)) {
    return std::bit_cast<double>(real->bits);
  }
  const auto whole = find(gauge, gauge_as_int, Field::Type::varint);
  if (!whole) throw std::runtime_error("the answer has a device without a number");
  return static_cast<double>(static_cast<std::int64_t>(whole->bits));
}

/// Ids count through the whole slice, so only their order says which chip is which.
std::map<std::uint64_t, double> values_by_id(std::string_view answer) {
  std::map<std::uint64_t, double> values;
  for (const auto& field : fields_of(inner(answer, response_metric))) {
    if (field.number != tpu_metric_metrics || field.type != Field::Type::bytes) continue;
    const auto attribute = inner(inner(field.bytes, metric_attribute), attribute_value);
    const auto id = find(attribute, attr_value_int, Field::Type::varint).value_or(Field{}).bits;
    if (!values.emplace(id, value_of(inner(field.bytes, metric_gauge))).second) {
      throw std::runtime_error(fmt::format("the answer lists device {} twice", id));
    }
  }
  return values;
}

std::size_t devices_per_chip(const RuntimeMetric& metric, const Family& family, std::size_t devices,
                             std::size_t chips) {
  const bool is_newer = family.name.empty();
  if (devices == 2 * chips && (family.separate_cores || is_newer)) return 2;
  // Where memory is given for each core, the duty cycle may still be the chip's.
  const bool is_per_core = family.separate_cores && metric.kind == RuntimeMetric::Kind::memory;
  if (devices == chips && !is_per_core) return 1;
  throw std::runtime_error(
      fmt::format("the answer lists {} devices, which are not its {} chips", devices, chips));
}

}  // namespace

std::string request_for(const RuntimeMetric& metric) {
  return bytes_field(request_metric_name, metric.name);
}

std::vector<double> values_by_chip(const RuntimeMetric& metric, std::string_view answer,
                                   const Family& family, std::size_t chips) {
  const auto by_id = values_by_id(answer);
  const auto per_chip = devices_per_chip(metric, family, by_id.size(), chips);
  const bool is_memory = metric.kind == RuntimeMetric::Kind::memory;
  const int memory_gib = family.memory_gib > 0 ? family.memory_gib : most_gib_of_a_newer_chip;
  // With room to spare, since the catalog's sizes are rounded.
  const double most = is_memory ? 1.25 * memory_gib * gib : 100;
  const double divisor = is_memory ? 1 : 100 * static_cast<double>(per_chip);
  std::vector<double> values(chips);
  std::size_t rank = 0;
  for (const auto& [id, value] : by_id) {
    const bool is_possible = value >= 0 && value <= most;
    if (!is_possible) {
      throw std::runtime_error(fmt::format("the answer gives device {} the value {}", id, value));
    }
    values[rank++ / per_chip] += value / divisor;
  }
  return values;
}

}  // namespace polydra::tpu
