// A host's FuriosaAI cards and their cores, as one scan found them.
#pragma once

#include <polydra/common/pci.hpp>
#include <polydra/common/slot_table.hpp>
#include <polydra/sinks.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "furiosa/formats.hpp"

namespace polydra::furiosa {

/// A run of a card's cores that can work as one.
struct Cores {
  int first = 0;
  int count = cores_per_card;

  [[nodiscard]] bool is_whole_card() const { return count == cores_per_card; }
  [[nodiscard]] bool contains(const Cores& other) const {
    return other.first >= first && other.first + other.count <= first + count;
  }
  /// The run as it appears in names: "3", or "0-3".
  [[nodiscard]] std::string text() const;
};

/// Every aligned run of these sizes.
std::vector<Cores> runs_of(const std::vector<int>& sizes);

/// What follows "npuN" in the names of the nodes that every card has.
std::vector<std::string> required_suffixes();

/// A run gets the core nodes that lie within it, and all that are not core nodes.
bool is_node_of(const Cores& cores, std::string_view suffix);

inline constexpr std::uint16_t pci_vendor = 0x1ed2;
inline constexpr std::uint16_t rngd = 0x0001;
inline constexpr std::uint16_t rngd_plus = 0x0002;

struct Card {
  common::SlotRecord slot;
  int index = 0;  ///< The N that its nodes have now.
  std::optional<int> numa_node;
  common::Locality locality;
  Health health = Health::healthy;
  std::string reason;

  [[nodiscard]] std::string product() const { return slot.device == rngd ? "rngd" : "rngd-plus"; }
  [[nodiscard]] std::int64_t memory_gib() const { return slot.device == rngd ? 48 : 72; }
};

/// A card, or a partition of one.
struct Unit {
  const Card* card;
  Cores cores;

  [[nodiscard]] std::string hardware_id() const;
  [[nodiscard]] std::string name() const;
};

struct Machine {
  std::vector<Card> cards;  ///< In address order.
  std::optional<Version> driver_version;
  std::vector<std::string> problems;

  /// Knows partitions of every size, since a claim may outlast the setting that offered its own.
  [[nodiscard]] std::optional<Unit> find(const std::string& hardware_id) const;
  /// Throws if there is no such card or partition.
  [[nodiscard]] Unit at(const std::string& hardware_id) const;
  /// The vendor's score: the sum over all pairs.
  [[nodiscard]] std::int64_t affinity(const std::vector<std::string>& hardware_ids) const;
};

/// These show a machine to the cluster, under the names that FuriosaAI's own components use.
void publish_devices(const Machine& machine, const std::vector<Cores>& partitions, DeviceSink out);
void publish_labels(const Machine& machine, LabelSink out);

}  // namespace polydra::furiosa
