// Splits a line into words, and tells which of them stand where messages put a name or a secret.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace polydra::core {

struct Word {
  /// With any dots, dashes and @ within it, so that a Kubernetes name is always one word. A UUID is
  /// a word of its own even within a longer one. An IPv6 or MAC address is one word, with its
  /// colons.
  std::string_view text;
  /// What lies between the word before and this one.
  std::string_view gap{};
  /// Empty for an ordinary place. Otherwise it tells this place from others where a name may stand,
  /// such as "pod" for the word after that one.
  std::string place{};
  /// The place that it has if the word before it turns out to be a name, as in a list or a path of
  /// names. Empty if it would not follow on from one.
  std::string place_after_name{};
  /// What a pseudonym for it should be called.
  std::string_view kind = "word";
  /// It is part of a path under /dev, /sys or /proc.
  bool in_kernel_path = false;
};

/// The place of a value after "=".
inline constexpr const char* assigned_place = "=";
/// The place_after_name of a word that no clause goes on from, as in a list.
inline constexpr const char* listed_place = ",";

/// The results point into the line.
std::vector<Word> words_of(std::string_view line);

/// A number, a size, a version, a part of a time or of a PCI address, or a register's value.
bool is_figure(std::string_view word);

/// Replaces the user and the password of each URL.
std::string without_url_credentials(std::string_view text);

}  // namespace polydra::core
