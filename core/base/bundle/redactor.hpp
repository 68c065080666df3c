// Takes tenants' names and secrets out of a bug report.
//
// A log names pods that no one remembers, so no list of names to remove can be complete. The list
// is therefore of what may stay: the words of the programs' own messages, facts about the hardware,
// and figures. Every other word gets a pseudonym. A tenant may be named with one of those words, so
// where messages put a name, a word stays only if some message has that very word in that place.
#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "core/base/bundle/words.hpp"
#include "core/base/json.hpp"

namespace polydra::core {

class Redactor {
 public:
  /// `messages` are texts that programs were built with, one to a line.
  explicit Redactor(std::string_view messages);

  /// The words of this text may stay too, except for those that `hide` is given.
  void allow(std::string_view fact);
  /// This identifies the node or a device. A tenant's name that is the same is hidden only in the
  /// places for a name.
  void keep(std::string_view identity);
  /// This is known to be a name or a value of that kind, such as "pod".
  void hide(const std::string& name, std::string_view kind);
  /// Hides the value of each field that holds a name. Call it for all documents before any is
  /// redacted, so that a name's pseudonym tells its kind wherever it appears first.
  void hide_names_in(const Json& document);

  // A name has the same pseudonym in the results of all of these.
  std::string text(std::string_view text);
  /// Its lines may be text or JSON.
  std::string log(std::string_view log);
  Json document(const Json& document);

 private:
  using Vocabulary = std::unordered_set<std::string>;

  std::string line(std::string_view line);
  std::string key(const std::string& key);
  Json names(const Json& value, std::string_view kind);
  [[nodiscard]] bool may_stay(const Word& word) const;
  [[nodiscard]] bool has_only_own_parts(std::string_view word) const;
  [[nodiscard]] std::string_view hidden_phrase_at(const Word& word, std::string_view line) const;
  const std::string& pseudonym(std::string_view name, std::string_view kind);

  Vocabulary own_;
  Vocabulary facts_;
  Vocabulary identities_;
  std::set<std::string, std::less<>> hidden_;
  /// The hidden names that have several words, by their first.
  std::map<std::string, std::set<std::string, std::less<>>, std::less<>> hidden_phrases_;
  std::map<std::string, std::string, std::less<>> pseudonyms_;
  std::map<std::string, std::size_t, std::less<>> counts_;
};

}  // namespace polydra::core
