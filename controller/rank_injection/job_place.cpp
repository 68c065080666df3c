#include "controller/rank_injection/job_place.hpp"

#include "core/base/names.hpp"

namespace polydra::controller::rank_injection {
namespace {

constexpr const char* index_key = "batch.kubernetes.io/job-completion-index";

// Refuses a Job that is not Indexed, or whose pods would not all run at once.
std::int64_t job_size(const Json& spec, const std::string& what) {
  // The API server always fills it in, and JobSet's default is Indexed.
  if (const auto mode = text_of(spec, "completionMode"); !mode.empty() && mode != "Indexed")
    throw Refusal("{} does not number its pods; set its completionMode to Indexed", what);
  for (const auto* key : {"parallelism", "completions"}) {
    if (!member(spec, key).is_null() && !int_of(spec, key))
      throw Refusal("the {} of {} must be a whole number, without quotes", key, what);
  }
  const auto parallelism = int_of(spec, "parallelism").value_or(1);
  const auto size = int_of(spec, "completions").value_or(parallelism);
  if (size < 1 || size > max_job_size)
    throw Refusal("{} has {} completions, but must have from 1 to {}", what, size, max_job_size);
  if (parallelism < size) {
    throw Refusal(
        "{} runs only {} of its {} pods at once, and those would wait for the rest; set its "
        "parallelism to its completions",
        what, parallelism, size);
  }
  return size;
}

std::string job_set_key(std::string_view name) {
  return fmt::format("jobset.sigs.k8s.io/{}", name);
}

std::string first_given(std::initializer_list<std::string> texts) {
  for (const auto& text : texts) {
    if (!text.empty()) return text;
  }
  return "";
}

class PlaceFinder {
 public:
  PlaceFinder(const Pod& pod, const Lookup& lookup, Notes& notes)
      : pod_(pod), lookup_(lookup), notes_(notes) {}

  Place run(std::optional<std::int64_t> likely_size) {
    find_job();
    std::optional<std::int64_t> size;
    if (!job_.is_null()) size = job_size(member(job_, "spec"), "the Job " + quote(job_name_));
    read_index();
    if (lookup_.is_file) infer_job_set_labels();
    if (job_set_label("jobset-name").empty()) {
      if (job_name_.empty()) job_name_ = job_name_from_pod();
      if (job_name_.empty()) refuse_orphan();
      place_.group.stem = job_name_;
    } else {
      join_job_set();
    }
    if (!size && described_) size = described_->size;
    place_.group.size = size ? *size : assumed_size(likely_size);
    place_.group.subdomain = subdomain();
    if (place_.index >= place_.group.size) {
      throw Refusal("its completion index is {}, but the Job {} has {} pods", place_.index,
                    quote(job_name_), place_.group.size);
    }
    return place_;
  }

 private:
  [[noreturn]] static void refuse_orphan() {
    throw Refusal(
        "it belongs to no Job; put the label on the pod template of an Indexed Job, a JobSet, a "
        "StatefulSet, a LeaderWorkerSet or a RayCluster's worker group");
  }

  void find_job() {
    const auto& meta = pod_.meta;
    job_name_ = first_given({meta.label("batch.kubernetes.io/job-name"), meta.label("job-name")});
    auto uid = meta.label("batch.kubernetes.io/controller-uid");
    for (const auto& owner : meta.owners) {
      if (owner.kind != "Job" || (!owner.api_version.empty() && owner.api_version != "batch/v1"))
        continue;
      job_name_ = owner.name;
      uid = owner.uid;
    }
    if (job_name_.empty() && !lookup_.is_file) refuse_orphan();
    job_ = find_owner(lookup_, owning_jobs, job_name_, uid).value_or(Json());
    job_meta_ = parse_meta(job_);
    if (!job_.is_null()) {
      job_name_ = job_meta_.name;
    } else if (!lookup_.is_file) {
      throw Refusal("its Job {} does not exist", quote(job_name_));
    }
  }

  void read_index() {
    const auto text = first_given({pod_.meta.annotation(index_key), pod_.meta.label(index_key)});
    if (text.empty()) {
      throw Refusal(
          "it lacks the annotation {}, which only the pods of a JobSet, or of a Job whose "
          "completionMode is Indexed, are given",
          index_key);
    }
    place_.index = checked_count(text, index_key);
  }

  // The Job controller names a pod JOB-INDEX-xxxxx, and its host JOB-INDEX.
  [[nodiscard]] std::string job_name_from_pod() const {
    const auto name = first_given({pod_.hostname, pod_.name}) + "-";
    const auto end = name.rfind(fmt::format("-{}-", place_.index));
    return end == std::string::npos ? "" : name.substr(0, end);
  }

  [[nodiscard]] std::string job_set_label(std::string_view name) const {
    const auto key = job_set_key(name);
    return first_given({pod_.meta.label(key), pod_.meta.annotation(key), job_meta_.label(key),
                        inferred_.label(key)});
  }

  [[nodiscard]] std::int64_t job_set_number(std::string_view name) const {
    return checked_count(required_label(name), job_set_key(name));
  }

  [[nodiscard]] std::string required_label(std::string_view name) const {
    auto value = job_set_label(name);
    if (value.empty())
      throw Refusal("it lacks the label {}, which JobSet gives its pods", job_set_key(name));
    return value;
  }

  [[nodiscard]] std::optional<std::int64_t> replica_in_name(const std::string& stem) const {
    const auto name = first_given({job_name_, job_name_from_pod()});
    return core::parse_int(core::between(name, stem + "-", "").value_or(""));
  }

  // What JobSet would have put on a pod that was written by hand.
  void infer_job_set_labels() {
    const auto job_set = find_owner(lookup_, owning_job_sets, job_set_label("jobset-name"),
                                    job_set_label("jobset-uid"));
    if (!job_set) return;
    const auto set_name = parse_meta(*job_set).name;
    const auto& spec = member(*job_set, "spec");
    const auto& all = items_of(spec, "replicatedJobs");
    const auto named = job_set_label("replicatedjob-name");
    const auto own = std::ranges::find_if(all, [&](const Json& one) {
      if (!named.empty()) return text_of(one, "name") == named;
      return (all.size() == 1 && job_name_.empty()) ||
             replica_in_name(set_name + "-" + text_of(one, "name")).has_value();
    });
    if (own == all.end()) return;
    described_ = replicated_group(*job_set, *own);
    auto& labels = inferred_.labels;
    labels[job_set_key("jobset-name")] = set_name;
    labels[job_set_key("replicatedjob-name")] = text_of(*own, "name");
    labels[job_set_key("replicatedjob-replicas")] = std::to_string(described_->jobs);
    if (const auto& chosen = member(spec, "coordinator"); chosen.is_object()) {
      labels[job_set_key("coordinator")] =
          fmt::format("{}-{}-{}-{}.{}", set_name, text_of(chosen, "replicatedJob"),
                      int_of(chosen, "jobIndex").value_or(0),
                      int_of(chosen, "podIndex").value_or(0), described_->subdomain);
    }
  }

  [[nodiscard]] std::int64_t replica() const {
    if (job_set_label("job-index").empty()) {
      if (const auto named = replica_in_name(place_.group.stem)) return *named;
      if (place_.group.jobs == 1) return 0;
    }
    return job_set_number("job-index");
  }

  void join_job_set() {
    JobSetMembership set{job_set_label("jobset-name"), job_set_label("jobset-uid"),
                         required_label("replicatedjob-name"), job_set_label("coordinator")};
    auto& group = place_.group;
    group = {set.name + "-" + set.replicated_job, true, job_set_number("replicatedjob-replicas")};
    place_.job = replica();
    if (place_.job < 0 || place_.job >= group.jobs)
      throw Refusal("its job-index is {}, but there are {} replicas", place_.job, group.jobs);
    if (!job_name_.empty() && job_name_ != group.job_name(place_.job)) {
      throw Refusal("its Job is {}, but its JobSet labels are those of {}; correct or remove them",
                    quote(job_name_), quote(group.job_name(place_.job)));
    }
    job_name_ = group.job_name(place_.job);
    if (!job_set_label("global-replicas").empty()) {
      set.has_others = job_set_number("global-replicas") != group.jobs;
    } else if (!job_set_label("job-global-index").empty() &&
               job_set_number("job-global-index") != place_.job) {
      set.has_others = true;
    }
    if (!set.coordinator.empty() && !core::is_dns_subdomain(set.coordinator))
      throw Refusal("its coordinator {} is not a host name", quote(set.coordinator));
    place_.job_set = std::move(set);
  }

  std::int64_t assumed_size(std::optional<std::int64_t> likely) {
    if (!likely || *likely > max_job_size)
      throw Refusal("its Job {}, which has the size, {}", quote(job_name_), lookup_.absence());
    notes_.push_back(fmt::format("the Job {} is not in the file; by the topology, it has {} pods",
                                 quote(job_name_), *likely));
    return *likely;
  }

  [[nodiscard]] std::string subdomain() const {
    if (!pod_.subdomain.empty() || !lookup_.is_file) return pod_.subdomain;
    const auto& spec = member(member(member(job_, "spec"), "template"), "spec");
    if (auto own = text_of(spec, "subdomain"); !own.empty()) return own;
    if (described_) return described_->subdomain;
    return place_.job_set && job_.is_null() ? place_.job_set->name : "";
  }

  const Pod& pod_;
  const Lookup& lookup_;
  Notes& notes_;
  std::string job_name_;
  Json job_;
  Meta job_meta_;
  /// From a JobSet in the pod's file.
  std::optional<JobGroup> described_;
  Meta inferred_;
  Place place_;
};

}  // namespace

JobGroup replicated_group(const Json& job_set, const Json& replicated_job) {
  const auto set_name = parse_meta(job_set).name;
  const auto name = text_of(replicated_job, "name");
  const auto what = fmt::format("the replicated job {} of {}", quote(name), quote(set_name));
  const auto& spec = member(member(replicated_job, "template"), "spec");
  JobGroup group{set_name + "-" + name, true, int_of(replicated_job, "replicas").value_or(1),
                 job_size(spec, what)};
  if (group.jobs < 0 || group.jobs > max_job_size)
    throw Refusal("{} has {} replicas, but may have up to {}", what, group.jobs, max_job_size);
  const auto& network = member(member(job_set, "spec"), "network");
  if (bool_of(network, "enableDNSHostnames", true)) {
    const auto own = text_of(network, "subdomain");
    group.subdomain = own.empty() ? set_name : own;
  } else {
    group.subdomain = text_of(member(member(spec, "template"), "spec"), "subdomain");
  }
  return group;
}

Place place_in_job(const Pod& pod, const Lookup& lookup, std::optional<std::int64_t> likely_size,
                   Notes& notes) {
  return PlaceFinder(pod, lookup, notes).run(likely_size);
}

}  // namespace polydra::controller::rank_injection
