// What the kernel driver shows of the cards, read without opening a node.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <polydra/host.hpp>
#include <set>
#include <string>

namespace polydra::furiosa {

inline constexpr const char* node_dir = "/dev/rngd";

struct Probe {
  int number = 0;                 ///< The N of npuN.
  std::filesystem::path classes;  ///< Holds a directory for the card, and one for each core.
  std::string uuid;               ///< Empty unless the card gave a valid one.
  std::set<std::string> node_suffixes;

  /// An attribute of "mgmt", the card itself, or of a core such as "pe3".
  [[nodiscard]] std::filesystem::path file(const char* name, const std::string& of = "mgmt") const;
  /// Empty if it cannot be read.
  [[nodiscard]] std::string read(const char* name, const std::string& of = "mgmt") const;
  [[nodiscard]] std::string node(const std::string& suffix) const;
  /// A node that every card should have.
  [[nodiscard]] std::optional<std::string> missing_node() const;
  [[nodiscard]] bool is_alive() const { return read("device_state") == "0"; }

  bool operator==(const Probe&) const = default;
};

/// The cards that the driver is bound to, by PCI address.
std::map<std::string, Probe> probe_cards(const Host& host);

}  // namespace polydra::furiosa
