#include "controller/node_pools/design/identity.hpp"

#include <openssl/sha.h>

#include <array>

#include "controller/node_pools/design/keys.hpp"
#include "controller/node_pools/design/workload.hpp"
#include "core/base/names.hpp"

namespace polydra::controller::pools {
namespace {

// With the hyphen, they make GKE's limit of 40.
constexpr std::size_t name_prefix_length = 34;
constexpr std::size_t name_suffix_length = 5;

std::string sha1_prefix(const std::string& text) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  ::SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2]);
}

}  // namespace

std::string PoolOwner::text() const {
  return job_set.empty() ? fmt::format("Job {}/{}", namespace_name, job)
                         : fmt::format("JobSet {}/{}", namespace_name, job_set);
}

std::string pool_name(const PoolOwner& owner, std::string job_key) {
  if (job_key.empty()) job_key = sha1_prefix(owner.namespace_name + "/" + owner.job);
  // Kubernetes allows dots and a leading digit, and GKE does not.
  auto prefix = core::replaced(owner.job_set.empty() ? owner.job : owner.job_set, '.', '-');
  if (!prefix.empty() && core::is_digit(prefix[0])) prefix.insert(0, "tpu-");
  auto name = prefix.substr(0, name_prefix_length) + "-" + job_key.substr(0, name_suffix_length);
  if (job_key.size() < name_suffix_length || !core::is_dns_label(name)) {
    throw Error("{} is no name for a pool; check the job's name and the label {}", quote(name),
                keys::job_key);
  }
  return name;
}

TextMap owner_labels(const PoolOwner& owner) {
  TextMap labels{{keys::manager, keys::manager_value},
                 {keys::parent_kind, "job"},
                 {keys::parent_name, owner.job},
                 {keys::parent_namespace, owner.namespace_name}};
  if (!owner.job_set.empty()) {
    labels[keys::owner_job_set] = owner.job_set;
    labels[keys::owner_namespace] = owner.namespace_name;
  }
  return labels;
}

bool is_managed(const TextMap& labels) {
  return value_of(labels, keys::manager) == keys::manager_value;
}

std::optional<PoolOwner> owner_in(const TextMap& labels) {
  if (!is_managed(labels)) return std::nullopt;
  PoolOwner owner{value_of(labels, keys::owner_namespace), "",
                  value_of(labels, keys::owner_job_set)};
  if (value_of(labels, keys::parent_kind) == "job") owner.job = value_of(labels, keys::parent_name);
  if (owner.job_set.empty()) owner.job_set = value_of(labels, keys::old_owner_job_set);
  if (owner.namespace_name.empty()) owner.namespace_name = value_of(labels, keys::parent_namespace);
  if (owner.namespace_name.empty() && !owner.job_set.empty()) owner.namespace_name = "default";
  // A pool with neither a JobSet nor a hash is older than both labels, and its Job may restart.
  const bool of_a_job = !owner.job.empty() && labels.contains(keys::hash);
  if (owner.namespace_name.empty() || (owner.job_set.empty() && !of_a_job)) return std::nullopt;
  return owner;
}

std::string pool_hash(const Json& config) {
  // Go writes these members in the order of their names too, and leaves out those that are unset.
  Json hashed;
  for (const auto* field : {"labels", "machineType", "reservationAffinity", "spot"}) {
    if (config.contains(field)) hashed["config"][field] = config[field];
  }
  std::uint32_t fnv1a = 2'166'136'261;
  for (const char c : to_text(hashed)) fnv1a = (fnv1a ^ static_cast<unsigned char>(c)) * 16'777'619;
  // What Kubernetes' SafeEncodeString makes of the digits.
  constexpr std::string_view letters = "456789bcdf";
  auto text = std::to_string(fnv1a);
  for (char& c : text) c = letters[c - '0'];
  return text;
}

}  // namespace polydra::controller::pools
