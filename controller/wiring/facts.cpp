#include "controller/wiring/facts.hpp"

#include "controller/wiring/profile.hpp"

namespace polydra::controller::wiring {
namespace {

// Stops once it is too long for a variable, however many there are.
std::string comma_list(std::int64_t count, const std::function<std::string(std::int64_t)>& item) {
  std::string list;
  for (std::int64_t i = 0; i < count && list.size() <= max_variable_size; ++i)
    list += (i == 0 ? "" : ",") + item(i);
  return list;
}

std::string with_port(const std::string& host, std::optional<std::int64_t> port) {
  return port ? fmt::format("{}:{}", host, *port) : host;
}

}  // namespace

const World& Facts::world() {
  if (!world_) world_.emplace(place_, pod_.meta.label(profile_label), lookup_, notes_);
  return *world_;
}

void Facts::require_dns(bool has_subdomain) {
  if (!has_subdomain) {
    throw Refusal("without a subdomain, the job's pods cannot find each other by name; {}",
                  place_.job_set ? "set the JobSet's network.enableDNSHostnames to true"
                                 : "create a headless Service that selects them, and put its name "
                                   "in the pod template's spec.subdomain");
  }
  if (!pod_.uses_cluster_dns) {
    notes_.emplace_back(
        "it does not use the cluster's DNS, which has its peers' names; set its dnsPolicy to "
        "ClusterFirstWithHostNet");
  }
}

const World& Facts::named_world() {
  if (world().size() > 1) require_dns(world().has_subdomains());
  return world();
}

const JobGroup& Facts::named_group() {
  if (place_.group.pods() > 1) require_dns(!place_.group.subdomain.empty());
  return place_.group;
}

std::string Facts::value(Placeholder placeholder, Process process) {
  const auto port = placeholder.port;
  const auto slice_host = [&](const JobGroup& group, std::int64_t index) {
    return group.host(place_.job * group.size + index);
  };
  switch (placeholder.fact) {
    case Fact::rank:
      return std::to_string(world().rank());
    case Fact::world_size:
      return std::to_string(world().size());
    case Fact::hosts:
      return comma_list(named_world().size(),
                        [&](std::int64_t rank) { return with_port(world().host(rank), port); });
    case Fact::coordinator:
      return named_world().coordinator();
    case Fact::slice:
      return std::to_string(place_.job);
    case Fact::slices:
      return std::to_string(place_.group.jobs);
    case Fact::slices_coordinator:
      if (place_.job_set && !place_.job_set->coordinator.empty())
        return place_.job_set->coordinator;
      return named_group().host(0);
    case Fact::slice_rank:
      return std::to_string(place_.index);
    case Fact::slice_size:
      return std::to_string(place_.group.size);
    case Fact::slice_hosts:
      return comma_list(named_group().size, [&](std::int64_t index) {
        return with_port(slice_host(place_.group, index), port);
      });
    case Fact::slice_process:
      return std::to_string(place_.index * process.count + process.index);
    case Fact::slice_addresses:
      return comma_list(named_group().size * process.count, [&](std::int64_t i) {
        return with_port(slice_host(place_.group, i / process.count),
                         port.value_or(0) + i % process.count);
      });
    case Fact::port:
      return std::to_string(port.value_or(0) + process.index);
    case Fact::host:
      return named_group().host(place_.in_group());
    case Fact::job:
      return place_.group.job_name(place_.job);
    case Fact::namespace_name:
      break;
  }
  return pod_.meta.namespace_name.empty() ? "default" : pod_.meta.namespace_name;
}

}  // namespace polydra::controller::wiring
