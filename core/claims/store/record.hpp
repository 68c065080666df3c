// One claim's entry in the ledger. On disk, a first line with the intent, then a line for each
// later phase. Lines are only appended, so fields from a newer release survive an older one.
#pragma once

#include <cstring>

#include "core/model/claim.hpp"
#include "core/model/claim_devices.hpp"

namespace polydra::core {

enum class Phase {
  /// The devices are taken; the backend may have done any part of its work.
  reserved,
  /// The backend finished in the record's boot; a container may be using the devices.
  prepared,
  /// The kubelet is done, and only the backend's cleanup is owed.
  released,
};

enum class Origin {
  claim,
  /// Pieced together after the record was lost. It holds devices but lacks the claim's parameters.
  recovered,
  /// Taken over from a vendor's own driver.
  adopted,
};

struct Record {
  ClaimRef claim;
  std::vector<HeldDevice> devices{};
  std::vector<std::string> pods{};
  Origin origin = Origin::claim;
  Phase phase = Phase::reserved;
  std::string boot_id{};
  /// Whether it has all that device metadata files need. A record of an earlier release has not.
  bool has_metadata = false;
  /// What its pod calls the claim, if that was made from a ResourceClaimTemplate.
  std::string pod_claim_name{};
  bool operator==(const Record&) const = default;
};

/// The modes without claims name their holders themselves, in ways that no UID can start.
inline constexpr std::string_view standalone_prefix = "standalone-";
inline constexpr std::string_view device_plugin_prefix = "plugin-";

/// The same devices give the same id, in any order.
std::string own_holder_id(Mode mode, const std::string& driver, std::vector<std::string> devices);

/// Puts chip-2 before chip-10.
inline bool is_before_by_number(const std::string& a, const std::string& b) {
  return ::strverscmp(a.c_str(), b.c_str()) < 0;
}

inline bool is_device_plugin_holder(std::string_view uid) {
  return uid.starts_with(device_plugin_prefix);
}

inline Mode mode_of(std::string_view uid) {
  if (uid.starts_with(standalone_prefix)) return Mode::standalone;
  return is_device_plugin_holder(uid) ? Mode::device_plugin : Mode::dra;
}

/// For certain: a recovered record may not know its boot.
inline bool is_from_earlier_boot(const Record& record, const std::string& this_boot) {
  return !record.boot_id.empty() && record.boot_id != this_boot;
}

/// Whether the record has one of these devices or replicas. One that was recovered from its CDI
/// spec does not know its replica, and so has none.
bool holds_any(const Record& record, const std::set<std::string>& allocated_names);

/// How many of its device's shares this counts for. `device` must be held in shares.
std::int64_t shares_taken(const HeldDevice& device);

std::string record_line(const Record& record);
std::string phase_line(Phase phase, const std::string& boot_id);

struct ParsedRecord {
  /// Nothing if the intent cannot be read.
  std::optional<Record> record{};
  /// Up to the end of the last whole line. More is padding, or a write that was cut short.
  std::size_t length = 0;
  std::optional<std::string> damage{};
};

/// Where a phase cannot be read, assumes the one that risks least: prepared, in `this_boot`.
ParsedRecord parse_record(std::string_view content, const std::string& this_boot);

}  // namespace polydra::core
