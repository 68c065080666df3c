// What this job reads of pods, Jobs and JobSets.
#pragma once

#include <set>

#include "controller/objects/meta.hpp"
#include "controller/objects/resources.hpp"
#include "core/kube/pod_devices.hpp"

namespace polydra::controller::pools {

/// The label, or else the annotation.
std::string label_or_annotation(const Meta& meta, const std::string& key);

struct WaitingPod {
  Meta meta;
  TextMap selector{};
  Json node_affinity{};
  /// What the whole pod takes of each extended resource. Nothing for a bad quantity.
  std::map<std::string, std::optional<std::int64_t>> resources{};
  std::vector<core::PodClaim> claims{};
  /// The keys of its tolerations. An empty one stands for all.
  std::set<std::string> tolerated{};
  bool unschedulable = false;
  /// If so, only what identifies it and its Job is kept.
  bool too_large = false;

  /// The most memory that a cached one may take, as core::memory_of counts it.
  static constexpr std::size_t memory_limit = std::size_t{64} << 10;

  /// What rules out a pool without a look at any other object.
  [[nodiscard]] std::optional<std::string> why_no_pool() const;

  static WaitingPod read(const Json& object);
  static Watched watched();
  /// Keeps only the unschedulable pods of index 0 that select a TPU topology.
  static std::optional<WaitingPod> parse(const Json& object);
  bool operator==(const WaitingPod&) const = default;
};

/// What a Job and a JobSet have in common, as the owners of pools.
struct OwnerStatus {
  std::string uid{};
  bool ended = false;
  bool deleting = false;
  bool operator==(const OwnerStatus&) const = default;
};

struct JobState : OwnerStatus {
  /// The JobSet that controls it, if one does.
  std::string job_set{};
  std::int64_t pods_at_once = 0;

  static Watched watched();
  static std::optional<JobState> parse(const Json& object);
  bool operator==(const JobState&) const = default;
};

struct JobSetState : OwnerStatus {
  /// By what the names of a replicated job's Jobs begin with.
  std::map<std::string, std::int64_t> replicas{};

  /// Goes by the JobSet's spec, which outlasts its Jobs' restarts. True if that cannot be told.
  [[nodiscard]] bool has_job(const std::string& job) const;

  static Watched watched();
  static std::optional<JobSetState> parse(const Json& object);
  bool operator==(const JobSetState&) const = default;
};

}  // namespace polydra::controller::pools
