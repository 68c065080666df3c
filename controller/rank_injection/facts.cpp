#include "controller/rank_injection/facts.hpp"

#include "controller/rank_injection/job_place.hpp"

namespace polydra::controller::rank_injection {
namespace {

std::vector<JobGroup> groups_of(const Place& place, const std::string& profile,
                                const Lookup& lookup, Notes& notes) {
  if (!place.job_set || place.job_set->has_others == false) return {place.group};
  const auto& set = *place.job_set;
  const auto job_set = find_owner(lookup, owning_job_sets, set.name, set.uid);
  if (!job_set) {
    if (set.has_others) {
      throw Refusal("its rank depends on the other replicated jobs, but the JobSet {} {}",
                    quote(set.name), lookup.absence());
    }
    notes.push_back(fmt::format("without the JobSet {}, {} is taken for its only replicated job",
                                quote(set.name), quote(set.replicated_job)));
    return {place.group};
  }
  std::vector<JobGroup> groups;
  bool has_own = false;
  for (const auto& one : items_of(member(*job_set, "spec"), "replicatedJobs")) {
    const auto& pods = member(member(member(one, "template"), "spec"), "template");
    const bool is_labelled = parse_meta(pods).label(profile_label) == profile;
    if (text_of(one, "name") == set.replicated_job) {
      has_own = true;
      groups.push_back(place.group);
    } else if (is_labelled) {
      groups.push_back(replicated_group(*job_set, one));
    }
  }
  if (!has_own) {
    throw Refusal("the JobSet {} has no replicated job {}", quote(set.name),
                  quote(set.replicated_job));
  }
  return groups;
}

std::optional<std::int64_t> position_in(const JobGroup& group, const std::string& host) {
  const auto name = host.substr(0, host.find('.'));
  const auto numbers = core::split(core::between(name, group.stem + "-", "").value_or(""), '-');
  if (numbers.size() != 2) return std::nullopt;
  const auto job = core::parse_int(numbers[0]);
  const auto index = core::parse_int(numbers[1]);
  if (!job || !index || *job >= group.jobs || *index >= group.size) return std::nullopt;
  return *job * group.size + *index;
}

// Stops once it is too long for a variable, however many there are.
std::string comma_list(std::int64_t count, const std::function<std::string(std::int64_t)>& item) {
  std::string list;
  for (std::int64_t i = 0; i < count && list.size() <= max_variable_size; ++i)
    list += (i == 0 ? "" : ",") + item(i);
  return list;
}

std::string subdomain_advice(const Place& place) {
  if (place.job_set) return "set the JobSet's network.enableDNSHostnames to true";
  return fmt::format("create a headless Service that selects them, and put its name in the {}",
                     place.workload == Workload::stateful_set ? "StatefulSet's spec.serviceName"
                                                              : "pod template's spec.subdomain");
}

std::string with_port(const std::string& host, std::optional<std::int64_t> port) {
  return port ? fmt::format("{}:{}", host, *port) : host;
}

}  // namespace

RankTable::RankTable(const Place& place, const std::string& profile, const Lookup& lookup,
                     Notes& notes)
    : groups_(groups_of(place, profile, lookup, notes)),
      named_coordinator_(place.job_set ? place.job_set->coordinator : "") {
  bool has_coordinator = named_coordinator_.empty();
  for (const auto& group : groups_) {
    if (group.stem == place.group.stem) own_ = size_ + place.in_group();
    if (const auto position = position_in(group, named_coordinator_)) {
      first_ = size_ + *position;
      has_coordinator = true;
    }
    size_ += group.pods();
  }
  if (!has_coordinator) {
    notes.push_back(fmt::format("the coordinator {} is none of the pods with the profile {}",
                                named_coordinator_, profile));
  }
}

std::int64_t RankTable::rank() const {
  if (own_ == first_) return 0;
  return own_ < first_ ? own_ + 1 : own_;
}

std::string RankTable::host(std::int64_t rank) const {
  auto position = rank > first_ ? rank : rank - 1;
  if (rank == 0) position = first_;
  for (const auto& group : groups_) {
    if (position < group.pods()) return group.host(position);
    position -= group.pods();
  }
  throw Error("there is no rank {}", rank);
}

std::string RankTable::coordinator() const {
  return named_coordinator_.empty() ? host(0) : named_coordinator_;
}

bool RankTable::has_subdomains() const {
  return std::ranges::none_of(groups_,
                              [](const JobGroup& group) { return group.subdomain.empty(); });
}

const RankTable& Facts::ranks() {
  if (!ranks_) ranks_.emplace(place_, pod_.meta.label(profile_label), lookup_, notes_);
  return *ranks_;
}

void Facts::require_dns(bool has_subdomain) {
  if (!has_subdomain) {
    throw Refusal("without a subdomain, the job's pods cannot find each other by name; {}",
                  subdomain_advice(place_));
  }
  if (!pod_.uses_cluster_dns) {
    notes_.emplace_back(
        "it does not use the cluster's DNS, which has its peers' names; set its dnsPolicy to "
        "ClusterFirstWithHostNet");
  }
}

const RankTable& Facts::resolvable_ranks() {
  if (ranks().size() > 1) require_dns(ranks().has_subdomains());
  return ranks();
}

const JobGroup& Facts::resolvable_group() {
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
      return std::to_string(ranks().rank());
    case Fact::world_size:
      return std::to_string(ranks().size());
    case Fact::hosts:
      return comma_list(resolvable_ranks().size(),
                        [&](std::int64_t rank) { return with_port(ranks().host(rank), port); });
    case Fact::coordinator:
      return resolvable_ranks().coordinator();
    case Fact::slice:
      return std::to_string(place_.job);
    case Fact::slices:
      return std::to_string(place_.group.jobs);
    case Fact::slices_coordinator:
      if (place_.job_set && !place_.job_set->coordinator.empty())
        return place_.job_set->coordinator;
      [[fallthrough]];
    case Fact::first_host:
      return resolvable_group().host(0);
    case Fact::slice_rank:
      return std::to_string(place_.index);
    case Fact::slice_size:
      return std::to_string(place_.group.size);
    case Fact::slice_hosts:
      return comma_list(resolvable_group().size, [&](std::int64_t index) {
        return with_port(slice_host(place_.group, index), port);
      });
    case Fact::slice_process:
      return std::to_string(place_.index * process.count + process.index);
    case Fact::slice_addresses:
      return comma_list(resolvable_group().size * process.count, [&](std::int64_t i) {
        return with_port(slice_host(place_.group, i / process.count),
                         port.value_or(0) + i % process.count);
      });
    case Fact::port:
      return std::to_string(port.value_or(0) + process.index);
    case Fact::host:
      return resolvable_group().host(place_.in_group());
    case Fact::job:
      return place_.group.job_name(place_.job);
    case Fact::namespace_name:
      break;
  }
  return pod_.meta.namespace_name.empty() ? "default" : pod_.meta.namespace_name;
}

}  // namespace polydra::controller::rank_injection
