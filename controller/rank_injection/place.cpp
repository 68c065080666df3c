#include "controller/rank_injection/place.hpp"

#include "controller/rank_injection/job_place.hpp"
#include "controller/rank_injection/serving_place.hpp"
#include "core/base/names.hpp"

namespace polydra::controller::rank_injection {
namespace {

void check_names(const Pod& pod, const Place& place) {
  const auto& group = place.group;
  if (place.index < 0 || place.in_group() >= group.pods()) {
    throw Refusal("it would be pod {} of its {}, which has {} pods", place.in_group(),
                  place.job_noun(), group.pods());
  }
  if (const auto last = group.hostname(group.pods() - 1); !core::is_dns_label(last)) {
    throw Refusal("{} cannot be a host name; give the job a shorter name, with no dots",
                  quote(last));
  }
  if (!group.subdomain.empty() && !core::is_dns_label(group.subdomain))
    throw Refusal("its subdomain {} cannot be a Service's name", quote(group.subdomain));
  const auto expected = group.hostname(place.in_group());
  if (!pod.hostname.empty() && pod.hostname != expected) {
    throw Refusal("its hostname is {}, but its peers will look for {}; leave that to the {}",
                  quote(pod.hostname), expected, place.job_noun());
  }
}

}  // namespace

std::string JobGroup::job_name(std::int64_t job) const {
  return replicated ? fmt::format("{}-{}", stem, job) : stem;
}

std::string JobGroup::hostname(std::int64_t pod) const {
  if (!first_ordinal) return fmt::format("{}-{}", job_name(pod / size), pod % size);
  const auto ordinal = *first_ordinal + pod;
  return has_leader && ordinal == 0 ? stem : fmt::format("{}-{}", stem, ordinal);
}

std::string JobGroup::host(std::int64_t pod) const {
  return subdomain.empty() ? hostname(pod) : hostname(pod) + "." + subdomain;
}

std::string_view Place::job_noun() const {
  switch (workload) {
    case Workload::stateful_set:
      return "StatefulSet";
    case Workload::leader_worker_set:
      return "LeaderWorkerSet group";
    case Workload::ray_cluster:
      return "Ray worker replica";
    case Workload::job:
      break;
  }
  return "Job";
}

Place find_place(const Pod& pod, const Lookup& lookup, std::optional<std::int64_t> likely_size,
                 Notes& notes) {
  auto serving = place_in_serving_workload(pod, lookup, notes);
  auto place = serving ? std::move(*serving) : place_in_job(pod, lookup, likely_size, notes);
  check_names(pod, place);
  return place;
}

std::optional<Json> find_owner(const Lookup& lookup, const Resource& resource,
                               const std::string& name, const std::string& uid) {
  auto owner = lookup.find(resource, name);
  const auto found = owner ? parse_meta(*owner) : Meta();
  if (!uid.empty() && !found.uid.empty() && uid != found.uid) {
    throw Refusal("the {} {} has the UID {}, but the pod belongs to an earlier one, {}",
                  resource.kind, quote(found.name), quote(found.uid), quote(uid));
  }
  return owner;
}

std::int64_t checked_count(const std::string& text, const std::string& key) {
  const auto number = core::parse_int(text).value_or(-1);
  if (number < 0 || number > max_job_size)
    throw Refusal("its {} is {}, not a number from 0 to {}", key, quote(text), max_job_size);
  return number;
}

}  // namespace polydra::controller::rank_injection
