#include "tpu/rules/metadata.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <polydra/common/text.hpp>
#include <stdexcept>

#include "common/values.hpp"
#include "tpu/rules/json.hpp"
#include "tpu/rules/persisted_state.hpp"

namespace polydra::tpu {
namespace {

constexpr const char* kube_labels = "instance/attributes/kube-labels";
constexpr const char* tpu_env = "instance/attributes/tpu-env";
constexpr const char* worker_number = "instance/attributes/agent-worker-number";
constexpr const char* worker_endpoints = "instance/attributes/worker-network-endpoints";
constexpr const char* topology_ids = "instance/attributes/accelerator_topology_id";
constexpr const char* maintenance_event = "instance/maintenance-event";
constexpr const char* preempted = "instance/preempted";

std::string_view body(const Answers& answers, const char* path) {
  const auto found = answers.find(path);
  return found != answers.end() ? common::trim(found->second) : std::string_view();
}

/// The server may also answer with a plain word, such as NONE.
nlohmann::json json_or_null(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

std::string text_member(const nlohmann::json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

/// False unless `time` is in RFC 3339.
bool is_by(const std::string& time, std::int64_t horizon) {
  std::tm parts{};
  const char* fraction = ::strptime(time.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (fraction == nullptr) return false;
  const char* zone = fraction + std::strspn(fraction, ".0123456789");
  if (::strptime(zone, "%z", &parts) == nullptr) return false;
  const auto offset = parts.tm_gmtoff;
  return ::timegm(&parts) - offset <= horizon;
}

}  // namespace

std::optional<std::string> metadata_host(std::string_view from_environment,
                                         std::string_view dmi_names) {
  if (!from_environment.empty()) return std::string(from_environment);
  if (dmi_names.find("Google") != std::string_view::npos) return "169.254.169.254";
  return std::nullopt;
}

std::vector<std::string> slice_paths() {
  return {kube_labels, tpu_env, worker_number, worker_endpoints, topology_ids};
}

std::vector<std::string> notice_paths() {
  return {preempted, maintenance_event, upcoming_maintenance};
}

std::vector<Source> metadata_sources(const Answers& answers) {
  Source labels{"the metadata server's kube-labels", {}, stored_key::kube_labels};
  Source env{"the metadata server's tpu-env", {}, stored_key::tpu_env};
  Source workers{"the metadata server's worker attributes", {}, stored_key::workers};
  if (answers.contains(kube_labels)) {
    labels.facts = facts_from_labels(parse_kube_labels(body(answers, kube_labels)));
  }
  if (answers.contains(tpu_env)) {
    env.facts = facts_from_tpu_env(parse_tpu_env(answers.at(tpu_env)));
  }
  if (answers.contains(worker_number) && answers.contains(worker_endpoints)) {
    workers.facts =
        Facts{.worker_id = std::string(body(answers, worker_number)),
              .worker_hostnames = parse_worker_endpoints(body(answers, worker_endpoints))};
  }
  return {labels, env, workers};
}

std::optional<KeyValues> find_partition_ids(const Answers& answers) {
  if (!answers.contains(topology_ids)) return std::nullopt;
  const auto text = body(answers, topology_ids);
  if (text.empty()) return KeyValues();
  const auto ids = json_or_null(text);
  if (ids.is_object() &&
      std::all_of(ids.begin(), ids.end(), [](const auto& id) { return id.is_string(); })) {
    return ids.get<KeyValues>();
  }
  throw std::runtime_error(fmt::format(
      "the metadata server's {} is {}, which is not a JSON object of strings, so the labels of "
      "sub-slices stay as they were. Check what answers at its address",
      topology_ids, common::quote(text)));
}

std::optional<std::string> find_notice(const Answers& answers, std::int64_t horizon) {
  if (common::lower(body(answers, preempted)) == "true") {
    return "Google Cloud is preempting this machine; move its work elsewhere";
  }
  const auto event = body(answers, maintenance_event);
  if (event.ends_with("_ON_HOST_MAINTENANCE")) {
    return fmt::format("Google Cloud announces the maintenance event {}; move this machine's work",
                       common::quote(event));
  }
  const auto upcoming = json_or_null(body(answers, upcoming_maintenance));
  const auto status = text_member(upcoming, "maintenance_status");
  const auto start = text_member(upcoming, "window_start_time");
  if (status != "ONGOING" && (status != "PENDING" || !is_by(start, horizon))) return std::nullopt;
  return fmt::format("Google Cloud's maintenance of this machine is {}{}; this clears afterwards",
                     common::lower(status),
                     start.empty() ? "" : " from " + common::quote_unless_plain(start));
}

}  // namespace polydra::tpu
