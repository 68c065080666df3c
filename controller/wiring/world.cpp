#include "controller/wiring/world.hpp"

#include "controller/wiring/profile.hpp"

namespace polydra::controller::wiring {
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

}  // namespace

World::World(const Place& place, const std::string& profile, const Lookup& lookup, Notes& notes)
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

std::int64_t World::rank() const {
  if (own_ == first_) return 0;
  return own_ < first_ ? own_ + 1 : own_;
}

std::string World::host(std::int64_t rank) const {
  auto position = rank > first_ ? rank : rank - 1;
  if (rank == 0) position = first_;
  for (const auto& group : groups_) {
    if (position < group.pods()) return group.host(position);
    position -= group.pods();
  }
  throw Error("there is no rank {}", rank);
}

std::string World::coordinator() const {
  return named_coordinator_.empty() ? host(0) : named_coordinator_;
}

bool World::has_subdomains() const {
  return std::none_of(groups_.begin(), groups_.end(),
                      [](const JobGroup& group) { return group.subdomain.empty(); });
}

}  // namespace polydra::controller::wiring
