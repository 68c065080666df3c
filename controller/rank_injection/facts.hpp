// The values that a profile's placeholders stand for.
#pragma once

#include "controller/rank_injection/place.hpp"
#include "controller/rank_injection/profile.hpp"

namespace polydra::controller::rank_injection {

/// Linux starts no program with a longer NAME=value.
inline constexpr std::size_t max_variable_size = 128 * 1024 - 1;

/// All the pods that work together: those of a plain Job, or of each replicated job of a JobSet
/// that has the same profile. They are ranked in that order, except that the coordinator is first.
class RankTable {
 public:
  /// Reads the JobSet only if the pod's labels leave room for other replicated jobs.
  RankTable(const Place& place, const std::string& profile, const Lookup& lookup, Notes& notes);

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t rank() const;
  [[nodiscard]] std::string host(std::int64_t rank) const;
  [[nodiscard]] std::string coordinator() const;
  [[nodiscard]] bool has_subdomains() const;

 private:
  std::vector<JobGroup> groups_;
  std::int64_t size_ = 0;
  // Positions, in the order of the groups.
  std::int64_t own_ = 0;
  std::int64_t first_ = 0;
  std::string named_coordinator_;
};

/// A container among those of its pod that work side by side.
struct Process {
  std::int64_t index = 0;
  std::int64_t count = 1;
};

/// Works out each fact only when asked, so that a pod need have only what its profile uses.
class Facts {
 public:
  Facts(const Pod& pod, const Place& place, const Lookup& lookup, Notes& notes)
      : pod_(pod), place_(place), lookup_(lookup), notes_(notes) {}

  std::string value(Placeholder placeholder, Process process);

 private:
  const RankTable& ranks();
  /// For facts that are host names; these refuse if peers could not resolve them.
  const RankTable& resolvable_ranks();
  const JobGroup& resolvable_group();
  void require_dns(bool has_subdomain);

  const Pod& pod_;
  const Place& place_;
  const Lookup& lookup_;
  Notes& notes_;
  std::optional<RankTable> ranks_;
};

}  // namespace polydra::controller::rank_injection
