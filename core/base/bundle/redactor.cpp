#include "core/base/bundle/redactor.hpp"

#include <algorithm>
#include <cstring>

#include "core/base/error.hpp"

namespace polydra::core {
namespace {

constexpr std::size_t max_redacted_line = 20'000;

// Words of the other programs whose messages Polydra passes on or stands beside.
constexpr std::string_view other_programs_words =
    "is forbidden: User cannot get list watch create update patch delete resource in API group at "
    "the cluster scope in the namespace not found already exists Unauthorized Forbidden\n"
    "\"nodes pods events resourceslices resourceclaims deviceclasses resource.k8s.io\"\n"
    "Couldn't connect to server resolve host name Timeout was reached SSL certificate problem peer "
    "Recv Send failure Empty reply from Deadline Exceeded connections to all addresses failing\n"
    "Pending Running Succeeded Failed Unknown Completed Error OOMKilled Evicted CrashLoopBackOff "
    "ImagePullBackOff ErrImagePull ContainerCreating PodInitializing CreateContainerError "
    "CreateContainerConfigError RunContainerError StartError ContainerStatusUnknown back-off "
    "Back-off restarting failed pulling image KubeletReady KubeletNotReady NodeStatusUnknown\n"
    "systemd polydra.service Starting Started Stopping Stopped Reloading Reloaded Deactivated "
    "successfully Main process exited killed dumped Scheduled restart job counter Watchdog "
    "Consumed "
    "CPU time result exit-code Boot\n"
    "RMA ECC AER XID DRAM HBM PCIe firmware overheating thermal fan cable replace replaced";

std::string in_place(std::string_view place, std::string_view word) {
  return fmt::format("{}\n{}", place, word);
}

void add_words(std::unordered_set<std::string>& vocabulary, std::string_view text) {
  for (const auto& line : split(text, '\n')) {
    for (const auto& word : words_of(line)) {
      vocabulary.emplace(word.text);
      if (!word.place.empty()) vocabulary.insert(in_place(word.place, word.text));
      // A word that messages have in some list may still be a name in another.
      if (!word.place_after_name.empty() && word.place_after_name != listed_place)
        vocabulary.insert(in_place(word.place_after_name, word.text));
    }
  }
}

/// What the field holds, or empty if it is not one for a name.
std::string_view kind_of_field(const Json& object, std::string_view key) {
  if (key == "pods") return "pod";
  if (key == "by") return "user";
  if (key == "name")
    return object.contains("namespace") ? (object.contains("pods") ? "claim" : "name") : "";
  const bool is_name =
      key == "namespace" || key == "pod" || key == "container" || key == "claim" || key == "uid";
  return is_name ? key : "";
}

/// From its first word to its last, as it would be found in a text.
std::string_view without_outer_punctuation(std::string_view name) {
  const auto words = words_of(name);
  return words.empty() ? name
                       : std::string_view(words.front().text.begin(), words.back().text.end());
}

}  // namespace

Redactor::Redactor(std::string_view messages) {
  add_words(own_, messages);
  add_words(own_, other_programs_words);
  for (int code = 1; code <= EHWPOISON; ++code) {
    add_words(own_, std::generic_category().message(code));
    if (const char* signal = ::sigabbrev_np(code))
      add_words(own_, fmt::format("{0} SIG{0}", signal));
  }
}

void Redactor::allow(std::string_view fact) { add_words(facts_, without_url_credentials(fact)); }

void Redactor::keep(std::string_view identity) { add_words(identities_, identity); }

void Redactor::hide(const std::string& name, std::string_view kind) {
  const auto words = words_of(name);
  if (words.empty()) return;
  const auto core = without_outer_punctuation(name);
  pseudonym(core, words.size() == 1 && words[0].kind == "uid" ? "uid" : kind);
  (words.size() == 1 ? hidden_ : hidden_phrases_[std::string(words[0].text)]).emplace(core);
}

void Redactor::hide_names_in(const Json& document) {
  if (!document.is_structured()) return;
  for (const auto& item : document.items()) {
    const auto kind = kind_of_field(document, item.key());
    if (kind.empty()) {
      hide_names_in(item.value());
      continue;
    }
    // A value that is no list counts as a list of itself.
    for (const auto& name : item.value()) {
      if (name.is_string()) hide(name.get<std::string>(), kind);
    }
  }
}

const std::string& Redactor::pseudonym(std::string_view name, std::string_view kind) {
  auto& given = pseudonyms_[std::string(name)];
  if (given.empty()) given = fmt::format("<{}-{}>", kind, ++counts_[std::string(kind)]);
  return given;
}

bool Redactor::has_only_own_parts(std::string_view word) const {
  std::string letters(word);
  std::ranges::replace_if(
      letters, [](char c) { return is_digit(c) || c == '-' || c == '.' || c == '_'; }, ' ');
  return std::ranges::all_of(split(letters, ' '), [&](const std::string& part) {
    return part.empty() || is_figure(part) || own_.contains(part);
  });
}

bool Redactor::may_stay(const Word& word) const {
  const auto entry = word.place.empty() ? std::string(word.text) : in_place(word.place, word.text);
  if (own_.contains(entry)) return true;
  const bool takes_figures =
      word.place.empty() || word.place == assigned_place || word.place.starts_with(listed_place);
  // Hiding each 2 because some parameter is 2 would give that away, and leave no figure to read.
  constexpr std::size_t longest_common_figure = 4;
  const bool is_identity = word.place.empty() && identities_.contains(entry);
  if (hidden_.contains(word.text) && !is_identity)
    return word.place.empty() && is_figure(word.text) && word.text.size() <= longest_common_figure;
  return facts_.contains(entry) || (takes_figures && is_figure(word.text)) ||
         (word.place.empty() && word.in_kernel_path && word.kind != "uid" &&
          has_only_own_parts(word.text));
}

/// The longest hidden name of several words that starts with this word, or empty.
std::string_view Redactor::hidden_phrase_at(const Word& word, std::string_view line) const {
  const auto phrases = hidden_phrases_.find(word.text);
  if (phrases == hidden_phrases_.end()) return {};
  const std::string_view rest(word.text.begin(), line.end());
  std::string_view longest;
  for (const auto& phrase : phrases->second) {
    if (rest.starts_with(phrase)) longest = rest.substr(0, phrase.size());
  }
  return longest;
}

std::string Redactor::line(std::string_view line) {
  std::string result;
  const auto* done = line.begin();
  std::string_view last_name_kind;
  for (auto& word : words_of(line)) {
    // A phrase may have ended within this word, whose rest then goes with it.
    if (word.text.begin() < done) {
      done = std::max(done, word.text.end());
      continue;
    }
    if (word.place.empty() && !last_name_kind.empty() && !word.place_after_name.empty()) {
      word.place = word.place_after_name;
      if (word.kind == "word") word.kind = last_name_kind;
    }
    const auto phrase = hidden_phrase_at(word, line);
    const auto taken = phrase.empty() ? word.text : phrase;
    const bool stays = phrase.empty() && may_stay(word);
    result += word.gap;
    result += stays ? taken : std::string_view(pseudonym(taken, word.kind));
    last_name_kind = stays || word.place.empty() ? "" : word.kind;
    done = taken.end();
  }
  result.append(done, line.end());
  return printable(result, max_redacted_line);
}

std::string Redactor::text(std::string_view text) {
  auto lines = split(without_url_credentials(text), '\n');
  for (auto& one : lines) one = line(one);
  return join(lines, "\n");
}

std::string Redactor::log(std::string_view log) {
  auto lines = split(log, '\n');
  for (auto& one : lines) {
    // The journal puts its own time before the agent's JSON.
    const auto start = std::min(one.find("{\"time\":"), one.size());
    const auto objects = parse_json_objects(std::string_view(one).substr(start));
    if (!objects || objects->size() != 1) {
      one = text(one);
      continue;
    }
    hide_names_in(objects->front());
    const auto prefix = text(one.substr(0, start));
    one = prefix + to_text(document(objects->front()));
  }
  return join(lines, "\n");
}

// Most keys are a schema's, but anyone may have chosen a label's.
std::string Redactor::key(const std::string& key) {
  const bool stays = std::ranges::all_of(words_of(key), [&](const Word& word) {
    return may_stay({word.text}) || (!hidden_.contains(word.text) && has_only_own_parts(word.text));
  });
  return stays ? key : pseudonym(key, "word");
}

Json Redactor::names(const Json& value, std::string_view kind) {
  if (value.is_array()) {
    auto list = Json::array();
    for (const auto& item : value) list.push_back(names(item, kind));
    return list;
  }
  const auto name = value.is_string() ? value.get<std::string>() : to_text(value);
  return name.empty() || value.is_null() ? value
                                         : Json(pseudonym(without_outer_punctuation(name), kind));
}

Json Redactor::document(const Json& document) {
  if (document.is_string()) return text(document.get<std::string>());
  if (!document.is_structured()) return document;
  auto result = document.is_array() ? Json::array() : Json::object();
  for (const auto& item : document.items()) {
    const auto kind = kind_of_field(document, item.key());
    auto value = kind.empty() ? this->document(item.value()) : names(item.value(), kind);
    if (document.is_array()) {
      result.push_back(std::move(value));
    } else {
      result[key(item.key())] = std::move(value);
    }
  }
  return result;
}

}  // namespace polydra::core
